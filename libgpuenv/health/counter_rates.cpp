#include "health/against_history.hpp"

namespace gpuenv::health {
namespace {

struct CounterLimit {
    std::string_view check;
    const char* measure;
    const char* what;
    double least;  ///< A smaller rise is never too fast.
    double per_minute;
    double least_under_load = 0;  ///< In place of `least`, for the time in which the checks' own kernels ran.
    /// The same counter of the other GPUs. If it is given, a rise must also be three times theirs.
    const char* of_siblings = nullptr;
};

// The rates for PCIe replays and for NVLink's CRC errors are DCGM's, the former for 16 lanes of PCIe 5.
constexpr auto counter_limits = std::to_array<CounterLimit>({
    {"ecc-rate", "corrected_errors", "corrected ECC errors", 100, 10, 1},
    {"slowdown", "slowdown_s", "seconds of slowdown from heat or the power brake", 30, 0.6, 0, "siblings_slowdown_s"},
    {"pcie-replays", "replays", "PCIe replays", 100, 31, 8},
    {"nvlink-errors", "crc_errors", "NVLink CRC errors", 1000, 6000, 100},
    {"nvlink-errors", "replays", "NVLink replays", 100, 10, 8},
    {"nvlink-errors", "recoveries", "NVLink recoveries", 1, 0, 1},
    {"port-errors", "link_errors", "link errors", 100, 2},
    {"port-errors", "dropped_packets", "dropped packets", 10000, 1000},
    // A switch that reboots takes each of its links down once or twice.
    {"port-errors", "link_drops", "drops or recoveries of the link", 4, 1.0 / 60},
});

// Checks may be seconds apart, and a reading that each of them replaced would never see `least`.
constexpr double shortest_interval = 600;

/// Null if there is none, or if the counter has started again since.
const CounterReading* earlier_reading(const GpuHistory& past, const Result& result, const std::string& measure,
                                      const Moment& now) {
    const auto found = past.counters.find(result.check + " " + measure);
    const bool is_valid = found != past.counters.end() && found->second.time.boot == now.boot &&
                          found->second.value <= result.measures.at(measure);
    return is_valid ? &found->second : nullptr;
}

std::optional<Result> judge_rise_under_load(Result result) {
    for (const CounterLimit& limit : counter_limits) {
        const auto rise = result.measures.find(limit.measure + std::string(rise_under_load));
        if (limit.check != result.check || rise == result.measures.end() || result.status != Status::passed) continue;
        const double minutes = result.measures[seconds_under_load] / 60;
        if (rise->second < std::max(limit.least_under_load, limit.per_minute * minutes)) continue;
        result.status = Status::warned;
        result.message = fmt::format("{} rose by {:.0f} while the checks ran", limit.what, rise->second);
        return result;
    }
    return std::nullopt;
}

}  // namespace

std::optional<Result> judge_counters(const Result& result, const GpuHistory& past, const Moment& now) {
    if (auto judged = judge_rise_under_load(result)) return judged;
    const auto rise_of = [&](const char* measure) {
        const CounterReading* earlier = earlier_reading(past, result, measure, now);
        return result.measures.at(measure) - (earlier == nullptr ? 0 : earlier->value);
    };
    for (const CounterLimit& limit : counter_limits) {
        if (limit.check != result.check || !result.measures.contains(limit.measure)) continue;
        const CounterReading* earlier = earlier_reading(past, result, limit.measure, now);
        // A GPU's counters start at the boot or later. A port's may be older, and count its cable being plugged in.
        if (earlier == nullptr && !result.subject.port.empty()) continue;
        const double minutes = std::max(now.since_boot - (earlier == nullptr ? 0 : earlier->time.since_boot), 1.0) / 60;
        const double rise = rise_of(limit.measure);
        if (rise < limit.least * (earlier == nullptr ? 10 : 1) || rise < limit.per_minute * minutes) continue;
        if (limit.of_siblings != nullptr && result.measures.contains(limit.of_siblings) &&
            rise < 3 * rise_of(limit.of_siblings))
            continue;
        Result judged = result;
        judged.status = Status::warned;
        judged.message = fmt::format("{:.0f} {} in the last {:.0f} min", rise, limit.what, std::max(minutes, 1.0));
        return judged;
    }
    return std::nullopt;
}

void remember_counters(const Report& report, const Moment& now, History& history) {
    for (const Result& result : report.results) {
        const std::string key = history_key(result.subject, report);
        const bool has_counters = has_any(counter_limits, [&](auto& limit) { return limit.check == result.check; });
        if (!has_counters || key.empty()) continue;
        for (const auto& [measure, value] : result.measures) {
            if (measure.ends_with(rise_under_load) || measure == seconds_under_load) continue;
            const CounterReading* earlier = earlier_reading(history[key], result, measure, now);
            const bool is_kept = earlier != nullptr && result.status == Status::passed &&
                                 now.since_boot - earlier->time.since_boot < shortest_interval;
            if (!is_kept) history[key].counters[result.check + " " + measure] = {value, now};
        }
    }
}

}  // namespace gpuenv::health
