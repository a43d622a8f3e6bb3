#pragma once

#include <cstdint>

#include "base/ranges.hpp"
#include "explain/line_facts.hpp"
#include "explain/progress_bar.hpp"
#include "explain/tracebacks.hpp"

namespace gpuenv::explain {

/// The output after a sign, without other signs and the site's footer. Counting stops once there is plenty.
struct Sequel {
    std::uint64_t lines = 0;
    std::uint64_t lines_elsewhere =
        0;  ///< In the files before this one. Errors are read after the output, but may be older.
    bool has_progress_elsewhere = false;
    std::uint64_t bars = 0;
    std::optional<std::uint64_t> restart{};  ///< Evidence::progress when the file's opening last came again.
};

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
    bool ends_traceback = false;
    bool reaches_top = false;  ///< Its traceback starts in the main script.
    bool is_chained = false;   ///< The program raised another exception because of it.
    bool concerns_devices = false;
    std::optional<Place> place{};
    Sequel sequel{};

    [[nodiscard]] const Traits& traits() const { return problem->traits; }
    [[nodiscard]] bool has_role(std::initializer_list<Role> roles) const { return contains(roles, role); }
    [[nodiscard]] bool is_blamed_on(std::initializer_list<Blame> blames) const {
        return contains(blames, problem->blame);
    }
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
    std::optional<Forecast> forecast;
};

/// Buffered output and the other ranks can add a line of progress even after a fatal error.
inline constexpr std::uint64_t some_progress = 2;
/// After this much progress, an earlier error is not what ended the job.
inline constexpr std::uint64_t long_progress = 10;

}  // namespace gpuenv::explain
