#pragma once

#include "base/text.hpp"
#include "explain/problem.hpp"

namespace gpuenv::explain {

// Where a run starts and ends. Several share one file if the job is requeued, or if jobs append to it.

/// The first lines of a file. If one of them comes again after a failure, the job has probably started again.
class Opening {
public:
    Opening() = default;
    explicit Opening(std::string_view start_of_file);

    [[nodiscard]] bool comes_again_in(std::string_view line, std::uint64_t number) const;

private:
    Strings lines_;
    std::size_t lines_read_ = 0;
};

bool differ_only_in_numbers(std::string_view left, std::string_view right);

/// The job that one of Slurm's own lines names. Empty for any other line.
std::string_view job_named_in(std::string_view line);
/// The id in the path of the job script, which the shell puts before its complaints. Empty if there is none.
std::string_view job_of_script_in(std::string_view line);

/// Whether the match is the job's state in a site's footer, as seff, scontrol or sacct print it.
bool is_jobs_state(const MatchedLine& line);

constexpr Rule state_rule(Role role, std::string_view states) {
    return {.role = role, .patterns = states, .applies = is_jobs_state, .is_state = true};
}

}  // namespace gpuenv::explain
