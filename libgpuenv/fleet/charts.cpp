#include "fleet/charts.hpp"

#include <cmath>

#include "health/history.hpp"

namespace gpuenv::fleet {
namespace {

constexpr auto days_shown = static_cast<int>(health::offence_memory / one_day);

struct Axis {
    double low;
    double high;
    std::string low_label;
    std::string high_label;
};

Axis number_axis(double low, double high) {
    return {
        .low = low, .high = high, .low_label = fmt::format("{:.0f}", low), .high_label = fmt::format("{:.0f}", high)};
}

/// With room around the values, also if they are all the same.
Axis axis_around(double lowest, double highest) {
    return number_axis(std::floor(lowest * 0.97), std::ceil(highest * 1.03));
}

Axis day_axis(UnixTime now) {
    const UnixTime today = now / one_day;
    return {.low = static_cast<double>(today - days_shown + 1) - 0.5,
            .high = static_cast<double>(today) + 0.5,
            .low_label = utc_date((today - days_shown + 1) * one_day),
            .high_label = utc_date(now)};
}

class Chart {
public:
    Chart(Axis across, Axis up) : across_(std::move(across)), up_(std::move(up)) {}

    [[nodiscard]] bool shows(double x) const { return x >= across_.low && x <= across_.high; }

    void add_bar(double from, double to, double height, const char* style, const std::string& tip) {
        const double top = std::min(y_of(height), bottom - 3);  // One GPU must show beside thousands.
        shapes_ += fmt::format(
            R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"><title>{}</title></rect>)", style,
            x_of(from), top, x_of(to) - x_of(from) - 1, bottom - top, html(tip));
    }

    void add_line(const std::map<int, double>& points, const char* style, const std::string& tip) {
        std::string path;
        for (const auto& [x, y] : points) {
            if (shows(x)) path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', x_of(x), y_of(y));
        }
        // The step of no length gives a lone point a round dot.
        if (!path.empty())
            shapes_ += fmt::format(R"(<path class="{}" d="{}h0"><title>{}</title></path>)", style, path, html(tip));
    }

    [[nodiscard]] std::string svg(const char* caption) const {
        const auto label = [](double x, double y, const char* anchor, std::string_view text) {
            return fmt::format(R"(<text x="{}" y="{}" text-anchor="{}">{}</text>)", x, y, anchor, html(text));
        };
        return fmt::format(
            R"(<svg viewBox="0 0 480 170" role="img" aria-label="{}"><path class="axis" d="M{} {}V{}H{}"/>{}{}{}{}{}{}</svg>)",
            caption, left, top_edge, bottom, right, shapes_, label(left, 14, "start", caption),
            label(left - 6, top_edge + 8, "end", up_.high_label), label(left - 6, bottom, "end", up_.low_label),
            label(left, bottom + 16, "start", across_.low_label), label(right, bottom + 16, "end", across_.high_label));
    }

private:
    static constexpr double left = 46;
    static constexpr double right = 472;
    static constexpr double top_edge = 24;
    static constexpr double bottom = 148;

    [[nodiscard]] double x_of(double x) const {
        return left + (x - across_.low) / (across_.high - across_.low) * (right - left);
    }
    [[nodiscard]] double y_of(double y) const {
        return bottom - (y - up_.low) / (up_.high - up_.low) * (bottom - top_edge);
    }

    Axis across_;
    Axis up_;
    std::string shapes_;
};

std::map<int, double> by_day(const health::Trend& trend) {
    std::map<int, double> points;
    for (std::size_t at = 0; at < trend.days.size(); ++at) points[trend.days[at]] = trend.values[at];
    return points;
}

template <typename Counts>
double highest_of(const Counts& counts) {
    double highest = 1;
    for (const auto& entry : counts) highest = std::max<double>(highest, entry.second);
    return highest;
}

}  // namespace

std::string spread_chart(const std::vector<PlacedGpu>& gpus, const Fleet& fleet) {
    constexpr int bars = 48;
    const auto [slowest, fastest] = std::ranges::minmax(gpus, {}, &PlacedGpu::bandwidth);
    const Axis across = axis_around(slowest.bandwidth(), fastest.bandwidth());
    const double width = (across.high - across.low) / bars;
    std::map<int, int> counts;
    std::set<int> with_outlier;
    for (const PlacedGpu& placed : gpus) {
        const auto bar = static_cast<int>((placed.gpu->bandwidth - across.low) / width);
        ++counts[bar];
        if (fleet.is_slow(*placed.gpu, memory_speed)) with_outlier.insert(bar);
    }
    Chart chart(across, number_axis(0, highest_of(counts)));
    for (const auto& [bar, count] : counts) {
        const double from = across.low + bar * width;
        chart.add_bar(from, from + width, count, with_outlier.contains(bar) ? "outlier" : "usual",
                      fmt::format("{:.0f} to {:.0f} GB/s: {}", from, from + width, count));
    }
    return chart.svg("Number of GPUs by memory bandwidth, in GB/s");
}

std::string bandwidth_chart(const std::vector<PlacedGpu>& gpus, const std::vector<PlacedGpu>& outliers,
                            const Fleet& fleet) {
    std::map<int, std::vector<double>> samples;
    for (const PlacedGpu& placed : gpus) {
        const health::Trend& trend = placed.gpu->bandwidth_trend;
        for (std::size_t at = 0; at < trend.days.size(); ++at) samples[trend.days[at]].push_back(trend.values[at]);
    }
    std::map<int, double> medians;
    std::set<double> shown{gpus.front().gpu->bandwidth};
    for (const auto& [day, values] : samples) shown.insert(medians[day] = health::median(values));
    for (const PlacedGpu& placed : outliers)
        shown.insert(placed.gpu->bandwidth_trend.values.begin(), placed.gpu->bandwidth_trend.values.end());

    Chart chart(day_axis(fleet.time), axis_around(*shown.begin(), *shown.rbegin()));
    for (const auto& [node, gpu] : outliers)
        chart.add_line(by_day(gpu->bandwidth_trend), "outlier",
                       fmt::format("{} GPU {}", node->slurm.name, gpu->number));
    chart.add_line(medians, "usual", "the median");
    return chart.svg("Memory bandwidth by day, in GB/s: the median and the outliers");
}

std::string breakdown_chart(const Fleet& fleet) {
    std::map<UnixTime, int> counts;
    const auto count = [&](const gate::Standing& standing) {
        for (const UnixTime time : standing.breakdowns) {
            if (time <= fleet.time && time / one_day > fleet.time / one_day - days_shown) ++counts[time / one_day];
        }
    };
    for (const Node& node : fleet.nodes) {
        if (!node.report) continue;
        count(node.report->standing);
        for (const gate::GpuReport& gpu : node.report->gpus) count(gpu.standing);
    }
    Chart chart(day_axis(fleet.time), number_axis(0, highest_of(counts)));
    for (const auto& [day, faults] : counts) {
        const auto middle = static_cast<double>(day);
        chart.add_bar(middle - 0.5, middle + 0.5, faults, "fault",
                      fmt::format("{}: {}", utc_date(day * one_day), faults));
    }
    return chart.svg("New faults by day, on the GPUs that are still in the nodes");
}

}  // namespace gpuenv::fleet
