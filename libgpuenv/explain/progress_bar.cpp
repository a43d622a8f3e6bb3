#include "explain/progress_bar.hpp"

#include "base/text.hpp"

namespace gpuenv::explain {
namespace {

constexpr std::int64_t most_epochs = 1'000'000;

struct Bar {
    std::int64_t done = 0;
    std::int64_t total = 0;
    std::int64_t elapsed = 0;
    std::int64_t left = 0;
    std::string label;
};

/// "04:31" or "19:48:02"
std::optional<std::int64_t> seconds_on_clock(std::string_view clock) {
    const Strings parts = split(clock, ':');
    if (parts.size() != 2 && parts.size() != 3) return std::nullopt;
    std::int64_t seconds = 0;
    for (const std::string& part : parts) {
        const auto number = parse_number(part);
        if (!number || part.size() > 5) return std::nullopt;
        seconds = seconds * 60 + *number;
    }
    return seconds;
}

std::optional<std::pair<std::int64_t, std::int64_t>> fraction_in(const std::string& word) {
    const Strings parts = split(word, '/');
    const auto done = parts.size() == 2 ? parse_long_number(parts[0]) : std::nullopt;
    const auto total = done ? parse_long_number(parts[1]) : std::nullopt;
    if (!done || !total || *done > *total) return std::nullopt;
    return std::pair(*done, *total);
}

/// "Training:  13%|#   | 26/200 [2:55:46<19:48:02, 409.67s/epoch]"
std::optional<Bar> bar_in(std::string_view line) {
    const std::size_t start = line.rfind("%|");
    const std::size_t end = start == std::string_view::npos ? start : line.find('|', start + 2);
    if (end == std::string_view::npos) return std::nullopt;
    const Strings figures = words(line.substr(end + 1), "[<,]");
    if (figures.size() < 3) return std::nullopt;
    const auto fraction = fraction_in(figures[0]);
    const auto elapsed = seconds_on_clock(figures[1]);
    const auto left = seconds_on_clock(figures[2]);
    if (!fraction || !elapsed || !left) return std::nullopt;
    return Bar{.done = fraction->first,
               .total = fraction->second,
               .elapsed = *elapsed,
               .left = *left,
               .label = lowercase(line.substr(0, start))};
}

/// A bar for each epoch, with a label such as "Epoch 7/100".
std::optional<Forecast> forecast_by_epochs(const Bar& bar) {
    for (const std::string& word : words(bar.label, "[]():,")) {
        const auto epochs = fraction_in(word);
        if (!epochs || epochs->second > most_epochs) continue;
        return Forecast{epochs->first, epochs->second, true, (bar.elapsed + bar.left) * epochs->second};
    }
    return std::nullopt;
}

}  // namespace

std::optional<Forecast> forecast_from(std::string_view end_of_log) {
    // Bars are nested, and told apart by their totals. Only the latest state of each counts.
    std::vector<Bar> latest;
    std::vector<std::int64_t> repeated;
    for (std::string_view rest = end_of_log; !rest.empty();) {
        const std::size_t start = rest.find_last_of("\r\n") + 1;
        const auto bar = bar_in(rest.substr(start));
        rest = rest.substr(0, start == 0 ? 0 : start - 1);
        if (!bar) continue;
        const Bar* later = find_first(latest, [&](const Bar& other) { return other.total == bar->total; });
        if (later == nullptr) {
            latest.push_back(*bar);
        } else if (bar->done == bar->total && later->done < later->total) {
            push_unique(repeated, bar->total);
        }
    }
    std::optional<Forecast> longest;
    std::int64_t longest_elapsed = 0;
    for (const Bar& bar : latest) {
        longest_elapsed = std::max(longest_elapsed, bar.elapsed);
        auto forecast = forecast_by_epochs(bar);
        const bool is_one_of_many = contains(repeated, bar.total) || !number_after(bar.label, "epoch ").empty();
        if (!forecast && !is_one_of_many) forecast = Forecast{bar.done, bar.total, false, bar.elapsed + bar.left};
        if (!forecast || (forecast->done == forecast->total && bar.left == 0)) continue;
        if (!longest || forecast->seconds > longest->seconds) longest = forecast;
    }
    // The job has already run for longer than that, so this bar is only a small part of it.
    return longest && longest->seconds > longest_elapsed ? longest : std::nullopt;
}

}  // namespace gpuenv::explain
