#pragma once

#include <cstdint>

#include "explain/line_facts.hpp"

namespace gpuenv::explain {

/// A line that a rule knows. It also stands for the lines like it that follow before the job makes any progress.
struct Sign {
    const Problem* problem = nullptr;
    Role role = Role::alarm;
    bool is_warning = false;   ///< The program said that it would go on.
    bool is_uncaught = false;  ///< It is certain that the process ended.
    std::string line{};
    std::string file{};
    std::uint64_t line_number = 0;  ///< 0 if it comes from Slurm, and not from a log.
    std::uint64_t last_line_number = 0;
    std::uint64_t order = 0;
    std::uint64_t count = 1;
    Speaker speaker{};
    std::uint64_t progress_before = 0;  ///< As Evidence::progress counts.
};

/// All that is kept of a job's logs. Its size does not depend on theirs.
struct Evidence {
    std::vector<Sign> signs;  ///< In order.
    /// How many lines have shown progress. Only those soon after a sign are counted.
    std::uint64_t progress = 0;
    std::uint64_t lines = 0;
    bool ends_in_success = false;
    bool starts_as_binary = false;
    bool uses_gpu = false;
    bool has_several_nodes = false;
    std::string python_prefix;  ///< Of the last installed package in a traceback.
};

/// Buffered output and the other ranks can add a line of progress even after a fatal error.
inline constexpr std::uint64_t some_progress = 2;
/// After this much progress, an earlier error is not what ended the job.
inline constexpr std::uint64_t long_progress = 10;

}  // namespace gpuenv::explain
