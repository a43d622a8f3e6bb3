#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gpuenv::explain {

/// How far a job got, and how long all of that work would take.
struct Forecast {
    std::int64_t done = 0;
    std::int64_t total = 0;
    bool counts_epochs = false;
    std::int64_t seconds = 0;
};

/// By the tqdm bars at the end of a log. Nothing if they show only a part that repeats an unknown number of times.
std::optional<Forecast> forecast_from(std::string_view end_of_log);

}  // namespace gpuenv::explain
