#pragma once

#include "explain/slurm_job.hpp"
#include "explain/verdict.hpp"
#include "gate/job_notes.hpp"

namespace gpuenv::explain {

/// What there is to go by, beside the log.
struct Surroundings {
    Path config_file;
    Environment environment;       ///< Of this command.
    std::optional<JobRecord> job;  ///< From its record, or else from Slurm. Nothing if only a log was given.
    bool has_record = false;
    std::string state{};                  ///< Slurm's. Empty if it no longer knows the job.
    std::optional<gate::JobNote> note{};  ///< What the gate has told the job.
};

struct Confirmation {
    bool is_confirmed = false;
    Strings checked{};  ///< What was looked at, and what that showed.
    std::string fix{};  ///< A better next step than the problem's own.
};

/// Adds what Slurm says of the job's end, as if it were the log's last line.
void add_slurms_word(const Surroundings& surroundings, Evidence& evidence);

/// Checks the verdict against Slurm, the gate and the files. It changes the verdict if the gate has found a bad GPU
/// where the log has only an unexplained error of CUDA's. It changes nothing on the cluster.
Confirmation confirm(Verdict& verdict, const Evidence& evidence, const Surroundings& surroundings);

/// For a cause in the environment: asks doctor, and looks for a missing library in the site's profiles. It sees the
/// files as they are now, on this machine.
void check_with_files(const Sign& cause, const Evidence& evidence, const Surroundings& surroundings,
                      Confirmation& confirmation);

}  // namespace gpuenv::explain
