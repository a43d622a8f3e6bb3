#include "usage_log.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/system_log.hpp"
#include "env/undo_record.hpp"
#include "slurm_api.h"

namespace gpuenv::spank {

void log_use(gpuenv_spank* spank, const Environment& job, const Patch& patch, const std::string& partition,
             bool is_named) {
    const Value profile = patch.contains("GPUENV_PROFILE") ? patch.at("GPUENV_PROFILE") : lookup(job, "GPUENV_PROFILE");
    // salloc's steps each apply the profile anew, so there the first speaks for the job.
    if (patch.empty() || !profile || !(gpuenv_is_first_step(spank) || is_named || has_record(job))) return;
    const std::string line =
        printable(fmt::format("job={} uid={} user={} partition={} profile={}", gpuenv_job_id(spank), getuid(),
                              quote(text_of(job, "SLURM_JOB_USER")), quote(partition), *profile));
    // slurmd's own log is always there, but stays on its node. syslog is usually collected.
    gpuenv_log_info(line.c_str());
    log_line(LOG_INFO, line);
}

}  // namespace gpuenv::spank
