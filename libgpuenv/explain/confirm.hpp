#pragma once

#include "explain/node_notes.hpp"
#include "explain/outcome.hpp"
#include "explain/verdict.hpp"
#include "gate/job_notes.hpp"

namespace gpuenv::explain {

/// What there is to go by, beside the log.
struct Surroundings {
    Path config_file;
    Environment environment;       ///< Of this command.
    std::optional<JobRecord> job;  ///< From its record, or else from Slurm. Nothing if only a log was given.
    bool has_record = false;
    std::string state{};                  ///< In Slurm's words. Empty if it is not known.
    std::optional<gate::JobNote> note{};  ///< What the gate has told the job.
    bool is_note_from_gate = false;       ///< If not, the job's owner may have written it.
    StateSource state_source = StateSource::slurm;
    int exit_code = 0;                               ///< Also 0 if it is not known.
    std::optional<std::vector<GateDrain>> drains{};  ///< Nothing if Slurm did not say.
};

struct Confirmation {
    bool is_confirmed = false;
    Strings checked{};  ///< What was looked at, and what that showed.
    std::string fix{};  ///< A better next step than the problem's own.
};

/// Adds what Slurm says of the job's end, as if it were the log's last line.
void add_slurms_word(const Surroundings& surroundings, Evidence& evidence);

/// Checks the verdict against what Slurm and the gate have said. It changes the verdict if the gate has found a bad GPU
/// where the log has only an unexplained error of CUDA's. A log that is in doubt may have another job's lines.
Confirmation confirm(Verdict& verdict, const Surroundings& surroundings, bool is_log_in_doubt);

/// Adds what the job's programs were seen to load. For a cause in the environment, it then asks doctor, and looks for a
/// missing library in the site's profiles. It sees the files as they are now, on this machine.
void check_with_software(Verdict& verdict, const Evidence& evidence, const Surroundings& surroundings,
                         Confirmation& confirmation);

}  // namespace gpuenv::explain
