#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "explain/problem.hpp"

namespace gpuenv::explain {

/// A file and line of the user's own code.
struct Place {
    std::string file;
    int line = 0;
};
/// `frame` is a traceback's line that starts with `  File "`.
std::optional<Place> place_in(std::string_view frame);

/// The latest Python traceback of one process.
struct Traceback {
    Frames frames;
    std::size_t column = 0;   ///< Where its lines start, after the prefixes of srun and torch.
    std::uint64_t until = 0;  ///< The last line that can be its exception. 0 once that has come.
    bool awaits_source = false;
    bool reaches_top = false;  ///< It starts in the main script, so nothing has caught its exception.
};

/// Follows the tracebacks in one file. Ranks write to it at the same time, so their lines may alternate.
class Tracebacks {
public:
    /// What a line is to the traceback of the process that printed it.
    struct Part {
        const Traceback* traceback = nullptr;  ///< Null if that process is in none.
        bool is_source = false;
        std::size_t class_end = 0;  ///< If it is the exception: just after the name of its class, and its colon.
    };

    /// Whether the next line may belong to one, so that it must not be skipped.
    [[nodiscard]] bool are_open() const { return lines_taken_ < until_; }
    /// Takes every line while one is open.
    Part take(std::string_view line);
    void note_heading(std::string_view line);
    void note_frame(std::string_view line, std::size_t start);

    /// The last frame in an installed package.
    [[nodiscard]] const std::string& package_frame() const { return package_frame_; }

private:
    Traceback& of(std::string_view line);

    std::array<Traceback, 128> by_process_;
    std::string package_frame_;
    std::uint64_t lines_taken_ = 0;
    std::uint64_t until_ = 0;
};

}  // namespace gpuenv::explain
