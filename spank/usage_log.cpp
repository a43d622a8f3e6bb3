#include "usage_log.hpp"

#include "base/system_log.hpp"
#include "env/active_profile.hpp"
#include "env/variables.h"
#include "launch/usage_line.hpp"

namespace gpuenv::spank {

void log_use(gpuenv_spank* spank, const StepLaunch& launch, const Patch& patch, const Strings& ancestors) {
    const Environment& job = launch.job;
    const Value profile = patch.contains(profile_variable) ? patch.at(profile_variable) : lookup(job, profile_variable);
    // salloc's steps each apply the profile anew, so there the first speaks for the job.
    if (patch.empty() || !profile || !(gpuenv_is_first_step(spank) || launch.option || has_active_profile(job))) return;
    const std::string line = usage_line({.job = std::to_string(gpuenv_job_id(spank)),
                                         .user = text_of(job, "SLURM_JOB_USER"),
                                         .partition = launch.partition,
                                         .profile = *profile,
                                         .ancestors = ancestors});
    // slurmd's own log is always there, but stays on its node. syslog is usually collected.
    gpuenv_log_info(line.c_str());
    log_line(LOG_INFO, line);
}

}  // namespace gpuenv::spank
