#include "launch/switching.hpp"

#include "config/catalog.hpp"
#include "config/config_files.hpp"
#include "env/variables.h"
#include "launch/frozen_project.hpp"
#include "launch/kept_profile.hpp"
#include "launch/profile_name.hpp"
#include "launch/saved_profile.hpp"
#include "profile/chosen_by.hpp"

namespace gpuenv {
namespace {

Activation activation_for(const ProfileRequest& request, const Path& config_file, const Environment& now,
                          const AutoActivation& activate_auto) {
    if (is_none(request.name)) return deactivate(now);
    if (auto kept = keep_profile(request, std::filesystem::absolute(config_file), now)) return *kept;
    const Config config = config_with_profile(config_file, request.name, request.partition, now);
    return is_auto(request.name) ? activate_auto(config, request, now) : activate(config, request, now);
}

}  // namespace

Activation switch_profile(ProfileRequest request, const Path& config_file, const Environment& now,
                          const AutoActivation& activate_auto) {
    const TakenName taken = take_name(request.name, Reader::command, now, [&] { return load_config(config_file); });
    request.name = taken.name;
    const Environment start = patched(now, taken.patch);
    Activation activation = activation_for(request, config_file, start, activate_auto);

    // A change of profile also holds for the steps that start from here.
    Environment wanted = patched(start, activation.patch);
    const Value profile = lookup(wanted, profile_variable);
    const Patch dropped = drop_other_project(wanted);
    // salloc's shell has its job's project without having that profile.
    const bool has_changed = profile != lookup(now, profile_variable) || !dropped.empty();
    if (has_changed && request.chosen_by != ChosenBy::partition_default) {
        const Value name = !profile && now.contains("SLURM_JOB_ID") ? no_profile : profile;
        assign(wanted, profile_name_variable, name ? carried_name(*name) : Value());
    }
    activation.patch = difference(now, patched(std::move(wanted), dropped));
    return activation;
}

}  // namespace gpuenv
