#pragma once

#include <chrono>

namespace gpuenv {

using Seconds = std::chrono::duration<double>;

/// Runs from when it is made. Setting the system's clock does not move it.
class Stopwatch {
public:
    [[nodiscard]] Seconds elapsed() const { return std::chrono::steady_clock::now() - start_; }

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace gpuenv
