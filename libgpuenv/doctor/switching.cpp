#include "doctor/switching.hpp"

#include "config/catalog.hpp"
#include "config/config_files.hpp"
#include "doctor/auto_choice.hpp"
#include "doctor/target.hpp"
#include "env/undo_record.hpp"
#include "env/variables.h"
#include "profile/choice.hpp"
#include "profile/chosen_by.hpp"
#include "profile/frozen_project.hpp"
#include "profile/job_python.hpp"
#include "profile/kept_profile.hpp"
#include "profile/saved_profile.hpp"

namespace gpuenv::doctor {
namespace {

Activation activation_for(const ProfileRequest& request, const Path& config_file, const Environment& now) {
    if (is_none(request.name)) return deactivate(now);
    if (auto kept = keep_profile(request, std::filesystem::absolute(config_file), now)) return *kept;
    return activate_any(config_with_profile(config_file, request.name, request.partition, now), request, now);
}

}  // namespace

Activation activate_any(const Config& config, ProfileRequest request, const Environment& job) {
    if (!is_auto(request.name)) return activate(config, request, job);

    // A repair keeps the job's choice, unless the script has moved to another Python since.
    request.chosen_by = ChosenBy::automatic;
    const auto had = own_record(job, request.partition);
    if (had && had->chosen_for == job_python(request.command, job).program) {
        request.name = had->profile;
        return activate(config, request, job);
    }
    Catalog(config, request.partition).require_whole_rule();
    const Environment bare = bare_environment(job);
    const Choice choice =
        choose_profile({config, request.partition, bare, local_target(config, request.partition, bare)},
                       job_python(request.command, bare));
    request.name = choice.profile.value_or("");
    Activation activation = choice.profile ? activate(config, request, job) : deactivate(job);
    activation.notices.insert(activation.notices.begin(), {Notice::Kind::about_job, choice.reason});
    return activation;
}

Activation switch_profile(const ProfileRequest& request, const Path& config_file, const Environment& now) {
    const TakenName taken = take_name(request.name, Reader::command, now, [&] { return load_config(config_file); });
    ProfileRequest by_taken_name = request;
    by_taken_name.name = taken.name;
    const Environment start = patched(now, taken.patch);
    Activation activation = activation_for(by_taken_name, config_file, start);

    // A change of profile also holds for the steps that start from here.
    Environment wanted = patched(start, activation.patch);
    const Value profile = lookup(wanted, "GPUENV_PROFILE");
    const Patch dropped = drop_other_project(wanted);
    // salloc's shell has its job's project without having that profile.
    const bool has_changed = profile != lookup(now, "GPUENV_PROFILE") || !dropped.empty();
    if (has_changed && request.chosen_by != ChosenBy::partition_default) {
        const Value name = !profile && now.contains("SLURM_JOB_ID") ? no_profile : profile;
        assign(wanted, profile_name_variable, name ? carried_name(*name) : Value());
    }
    activation.patch = difference(now, patched(std::move(wanted), dropped));
    return activation;
}

}  // namespace gpuenv::doctor
