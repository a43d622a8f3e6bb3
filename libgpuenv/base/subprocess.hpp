#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "base/time.hpp"

namespace gpuenv {

struct Command {
    Strings arguments;    ///< The first is the program's path. Nothing searches PATH, and no shell is involved.
    Strings environment;  ///< NAME=value. Nothing else is inherited.
    Seconds timeout;      ///< Time in which the caller is stopped does not count.
    std::string input{};
    /// If set, it gets each line of standard output as it comes, and returns the timeout from then on.
    std::function<Seconds(std::string_view)> on_line{};
    const std::atomic<bool>* is_cancelled = nullptr;  ///< Once it is true, the time is up.
};

struct Outcome {
    enum class End { exited, killed, not_started, timed_out, flooded };

    End end = End::exited;
    int code = 0;  ///< The exit status, the signal or the errno, according to `end`.
    std::string output;
    std::string errors;  ///< The start of standard error.
    Seconds time_left{};

    [[nodiscard]] bool succeeded() const { return end == End::exited && code == 0; }
    /// For example "exited with status 3".
    [[nodiscard]] std::string describe() const;
};

/// Runs a command in a session of its own, with default signals and none of the caller's descriptors.
/// Its process group is killed when it exits, when it times out and when the caller dies. This returns on time even
/// if the command cannot be killed, as one stuck in a driver or a file system cannot.
Outcome run(const Command& command);

/// The argument and environment arrays that `execve` takes. They point into `strings`.
std::vector<char*> c_strings(const Strings& strings);

}  // namespace gpuenv
