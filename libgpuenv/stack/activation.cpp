#include "stack/activation.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/install_tree.hpp"
#include "rules/catalog.hpp"
#include "rules/undo.hpp"
#include "stack/apply_profile.hpp"
#include "stack/drift.hpp"
#include "stack/modules.hpp"
#include "stack/python_env.hpp"
#include "stack/toolkit.hpp"

namespace gpuenv {
namespace {

// The kernel's limit for NAME=value and its NUL. Past it, Slurm reports success and sets nothing.
constexpr std::size_t variable_size_limit = std::size_t{128} << 10U;

Seconds shell_timeout(const Profile* profile) {
    if (profile == nullptr || !profile->modules) return default_module_timeout;
    return profile->modules->timeout.value_or(default_module_timeout);
}

Environment without_profile(Environment job, const Shell& shell, Strings& notices) {
    if (auto record = read_record(job)) {
        unload_modules_if_changed(*record, shell, job);
        return undo(*record, job);
    }
    if (has_record(job)) {
        notices.emplace_back("GPUENV_UNDO is damaged, so the previous profile's changes stay; start from a new shell");
        erase_record(job);
        job.erase("GPUENV_PROFILE");
    }
    return job;
}

/// An earlier step found these, but perhaps on another node.
void check_required_files(const UndoRecord& record) {
    for (const std::string& file : record.required_files) {
        if (access(file.c_str(), F_OK) != 0) fail("{} is missing on this node; tell the admin", file);
    }
}

void check_sizes(const Patch& patch) {
    for (const auto& [name, value] : patch) {
        if (value && name.size() + value->size() + 2 >= variable_size_limit) {
            fail(
                "{} would be {} bytes long, too long for Slurm and Linux, which take under {} with the name; shorten "
                "it",
                name, value->size(), variable_size_limit);
        }
    }
}

Activation activate_profile(const Config& config, const Profile& profile, const Request& request,
                            const Environment& job) {
    const auto had = own_record(job, request.partition);
    const bool is_active = had && had->profile == profile.name && had->config == config.file;
    if (is_active && (!request.repair || find_drift(*had, job).empty())) {
        check_required_files(*had);
        return {};
    }

    Strings notices;
    if (profile.deprecated && !is_active) {
        notices.push_back(fmt::format("profile \"{}\" is deprecated: {}", profile.name, *profile.deprecated));
    }
    const Shell shell(shell_timeout(&profile));
    const Environment bare = without_profile(job, shell, notices);
    auto [draft, module_init, programs] = apply_profile(profile, rule_for(config, request.partition), shell, bare);
    draft.follow("gpuenv");
    draft.set("GPUENV_PROFILE", profile.name);
    draft.set("GPUENV_CONFIG", config.file);
    draft.set("GPUENV_COMMAND", installed_command());  // For the profile.d hook.
    notices.insert(notices.end(), draft.notices().begin(), draft.notices().end());

    Environment wanted = draft.now();
    UndoRecord record;
    record.profile = profile.name;
    record.config = config.file;
    record.partition = request.partition;
    record.job = text_of(job, "SLURM_JOB_ID");
    record.module_init = module_init;
    if (request.is_automatic) record.chosen_for = active_python(wanted).value_or("none");
    record.required_files = draft.required_files();
    record.programs = programs;
    record.suggested = draft.suggested();
    record.changes = changes_between(bare, wanted);
    write_record(record, wanted);
    Activation activation{difference(job, wanted), notices, draft.origins()};
    check_sizes(activation.patch);
    return activation;
}

}  // namespace

Activation activate(const Config& config, const Request& request, const Environment& job) {
    const Profile profile = select_profile(config, request.name, request.partition);
    try {
        return activate_profile(config, profile, request, job);
    } catch (const Error& error) {
        throw Error(error.status(), fmt::format("profile \"{}\": {}", profile.name, error.what()));
    }
}

Activation deactivate(const Environment& job) {
    Activation activation;
    activation.patch = difference(job, without_profile(job, Shell(shell_timeout(nullptr)), activation.notices));
    return activation;
}

Environment environment_under(const Config& config, const Request& request, const Environment& job) {
    return patched(job, activate(config, request, job).patch);
}

Environment bare_environment(const Environment& job) {
    return patched(job, deactivate(job).patch);
}

Seconds longest_activation(const Profile* profile) {
    return shell_timeout(profile) + 4 * version_timeout;  // nvcc and gcc may each be asked twice.
}

}  // namespace gpuenv
