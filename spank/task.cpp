#include "task.hpp"

#include <sys/prctl.h>

#include "base/error.hpp"
#include "base/message.hpp"
#include "env/active_profile.hpp"
#include "env/variables.h"
#include "launch/step_launch.hpp"
#include "launch/submission.hpp"
#include "launch/which_profile.hpp"
#include "record/job_start.hpp"
#include "slurm/job_partition.hpp"
#include "slurm_api.h"

namespace gpuenv::spank {
namespace {

StepKind step_kind(gpuenv_spank* spank) {
    if (gpuenv_is_batch_step(spank))
        return gpuenv_array_id(spank) == 0 ? StepKind::batch_script : StepKind::array_script;
    return gpuenv_is_interactive_step(spank) ? StepKind::interactive_shell : StepKind::other;
}

StepLaunch read_launch(gpuenv_spank* spank, const Settings& settings, const StartingPlace& place) {
    Environment job = read_environment(gpuenv_job_environment(spank));
    const std::string partition = partition_of(std::to_string(gpuenv_job_id(spank)), job);
    // Each component of a heterogeneous step may have a profile of its own, so each has a first node to speak.
    job["SLURM_NODEID"] = std::to_string(gpuenv_node_id(spank));
    int count = 0;
    char** const words = gpuenv_job_command(spank, &count);
    const Container container = place.container(spank, job);
    const bool is_from_outside = step_kind(spank) != StepKind::other || job.contains(srun_note_variable);
    return {.config_file = settings.config,
            .option = settings.option,
            .job = std::move(job),
            .partition = partition,
            .has_several_nodes = gpuenv_node_count(spank) > 1,
            .is_from_outside = is_from_outside,
            .command = Strings(words, words + count),
            .container = container,
            .host_root = place.root()};
}

/// Logs who got which profile: once for a job, and again only for a step that asks for another.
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

/// Why Slurm would not set one of the variables. Nothing if all are set.
Value apply_to_task(gpuenv_spank* spank, const Patch& patch) {
    for (const auto& [name, value] : patch) {
        const char* refusal = gpuenv_change_variable(spank, name.c_str(), value ? value->c_str() : nullptr);
        if (refusal != nullptr) return fmt::format("Slurm cannot set {}: {}", quote(name), refusal);
    }
    return std::nullopt;
}

SharedResult::Result compute_patch(gpuenv_spank* spank, const Settings& settings, const StartingPlace& place,
                                   bool& is_applied) {
    const FileMemory files;
    StepLaunch launch = read_launch(spank, settings, place);
    Patch patch = gpuenv_is_batch_step(spank) ? restore_copies(launch.job) : Patch();
    launch.job = patched(std::move(launch.job), patch);
    // Slurm takes a script's option from its environment, and a file for --export-file may hold another job's.
    if (launch.option && patch.contains(profile_name_variable))
        launch.option = inherited_name(launch.job, launch.partition);
    try {
        const auto [activation, is_kept, to_record, ancestors] = activate_step(launch);
        for (const std::string& line : lines_to_tell(activation.notices, launch.job)) tell(line);
        add_patch(patch, activation.patch);
        add_patch(patch, {{default_table_variable, std::nullopt}, {srun_note_variable, std::nullopt}});
        if (!is_kept && gpuenv_node_id(spank) == 0) {
            log_use(spank, launch, activation.patch, ancestors);
            // Slurm takes half a millisecond to set the variables, and the record need not wait for that.
            const auto apply = [&] { is_applied = !apply_to_task(spank, patch); };
            if (to_record)
                record_job(std::to_string(gpuenv_job_id(spank)), step_kind(spank), launch, *to_record, apply);
        }
        return serialize(patch);
    } catch (const std::exception& error) {
        // Told before the other tasks learn of it: under --kill-on-bad-exit, their exit would kill this one.
        tell(from_node(error.what(), launch.job));
        return std::nullopt;
    }
}

}  // namespace

bool start_task(gpuenv_spank* spank, const Settings& settings, Step& step) {
    // proctrack/linuxproc signals no process that is still named slurmstepd. A task that waits here could be neither
    // suspended nor cancelled, and Slurm would drain the node.
    prctl(PR_SET_NAME, "gpuenv");
    if (!step.patch) fail("slurmstepd is out of memory; tell the admin");
    const StartingPlace place = step.place ? std::move(*step.place) : StartingPlace();
    bool is_applied = false;
    const auto patch = step.patch->get([&] { return compute_patch(spank, settings, place, is_applied); });
    if (!patch) return false;
    if (const Value refusal = is_applied ? Value() : apply_to_task(spank, parse_patch(*patch))) fail("{}", *refusal);
    return true;
}

}  // namespace gpuenv::spank
