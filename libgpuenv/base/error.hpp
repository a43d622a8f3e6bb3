#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace gpuenv {

/// The exit statuses of the `gpuenv` command.
enum class Exit { fine = 0, problem = 1, usage = 2, unchecked = 3 };

/// A failure whose text is ready for a person: the thing, the cause and the next step.
class Error : public std::runtime_error {
public:
    Error(Exit status, const std::string& message) : std::runtime_error(message), status_(status) {}

    [[nodiscard]] Exit status() const { return status_; }
    /// Puts "SUBJECT: " before the text. The error keeps its type, so it can be thrown on.
    void add_subject(const std::string& subject) {
        std::runtime_error::operator=(std::runtime_error(subject + ": " + what()));
    }

private:
    Exit status_;
};

/// Something is wrong with this machine or this job.
template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
    throw Error(Exit::problem, fmt::format(format, std::forward<Args>(args)...));
}

/// Something is wrong with the request or the config.
template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
    throw Error(Exit::usage, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace gpuenv
