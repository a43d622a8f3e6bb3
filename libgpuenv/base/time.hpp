#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace gpuenv {

using Seconds = std::chrono::duration<double>;

/// Runs from when it is made. Setting the system's clock does not move it.
class Stopwatch {
public:
    [[nodiscard]] Seconds elapsed() const { return std::chrono::steady_clock::now() - start_; }

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// A time limit that stands still while the process is stopped, as it is in a suspended job. No clock does that, so
/// its owner waits in short turns, and a turn that took far too long counts only as a slow one.
class Countdown {
public:
    explicit Countdown(Seconds time) : left_(time) {}

    /// How long to wait before asking again. Zero when the time is up.
    std::chrono::milliseconds next_turn() {
        left_ -= std::min(std::exchange(turn_, {}).elapsed(), 2 * longest_turn);
        return std::chrono::ceil<std::chrono::milliseconds>(std::clamp(left_, Seconds(0), longest_turn));
    }
    [[nodiscard]] Seconds left() const { return left_; }

private:
    static constexpr Seconds longest_turn{0.1};

    Seconds left_;
    Stopwatch turn_;
};

}  // namespace gpuenv
