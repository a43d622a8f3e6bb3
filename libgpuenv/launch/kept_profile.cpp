#include "launch/kept_profile.hpp"

#include "base/deadline.hpp"
#include "base/error.hpp"
#include "base/install_tree.hpp"
#include "config/catalog.hpp"
#include "launch/frozen_project.hpp"
#include "launch/profile_name.hpp"
#include "profile/bash_hook.hpp"
#include "profile/defaults/making_room.hpp"
#include "profile/drift.hpp"
#include "profile/nccl_network.hpp"
#include "profile/preload.hpp"
#include "profile/python/job_python.hpp"

namespace gpuenv {
namespace {

bool is_wanted(const UndoRecord& record, const ProfileRequest& request, const Path& config_file,
               const Environment& job) {
    if (request.name.empty()) return true;
    // "auto" chooses again once the script has moved to another Python.
    if (is_auto(request.name)) return record.chosen_for == job_python(request.command, job).program;
    // A default only fills gaps, which is less than what its name asks for.
    if (request.chosen_by == ChosenBy::name && is_under_default(job)) return false;
    return names_profile_of(record, request.name, config_file) &&
           record.project == project_fingerprint(request.name, job);
}

/// After an upgrade, the install tree that started the job may be gone. The record changes to match, so that the
/// profile can still be checked and undone.
void leave_removed_install_tree(UndoRecord& record, Environment& environment) {
    const UndoRecord old = record;
    Environment recorded;
    for (const auto& [name, change] : record.changes) assign(recorded, name, change.after);
    EnvBuilder in_job(environment);
    EnvBuilder in_record(recorded);
    for (std::string& file : record.required_files) {
        if (Path(file).filename() != installed_preload().filename() || is_present(file)) continue;
        for (EnvBuilder* builder : {&in_job, &in_record}) replace_preload(file, *builder);
        file = installed_preload();
    }
    if (const Value command = lookup(environment, "GPUENV_COMMAND"); command && !is_present(*command)) {
        for (EnvBuilder* builder : {&in_job, &in_record}) builder->set("GPUENV_COMMAND", installed_command());
    }
    for (auto& [name, change] : record.changes) change.after = lookup(in_record.now(), name);
    environment = in_job.now();
    if (record != old) write_record(record, environment);
}

}  // namespace

std::optional<Activation> keep_profile(const ProfileRequest& request, const Path& config_file, const Environment& job) {
    auto record = own_record(job, request.partition);
    if (!record) return std::nullopt;
    const std::string subject = fmt::format("profile {}", quote(record->profile));
    const Deadline deadline(longest_activation(nullptr, chosen_by(job)), default_file_timeout, from_node(subject, job));
    if (!is_wanted(*record, request, config_file, job)) return std::nullopt;

    Environment wanted = job;
    leave_removed_install_tree(*record, wanted);
    if (request.repair && !find_drift(*record, wanted).empty()) return std::nullopt;
    // An earlier step found these, but perhaps on another node.
    for (const std::string& file : record->required_files) {
        if (!is_present(file)) fail("{}: {} is missing on this node; tell the admin", subject, file);
    }
    keep_net_plugin_findable(*record, wanted);
    check_required_network(*record, wanted);
    follow_with_modules(*record, wanted);  // The hooks do not see every shell.
    restore_functions(*record, wanted);
    add_bash_hook(*record, wanted);
    return Activation{difference(job, wanted), {}, {}};
}

}  // namespace gpuenv
