#include "task.hpp"

#include "base/deadline.hpp"
#include "base/error.hpp"
#include "base/install_tree.hpp"
#include "base/message.hpp"
#include "base/subprocess.hpp"
#include "rules/catalog.hpp"
#include "rules/choice.hpp"
#include "rules/config_reader.hpp"
#include "rules/undo_record.hpp"
#include "stack/activation.hpp"
#include "stack/config_files.hpp"
#include "usage_log.hpp"

namespace gpuenv::spank {
namespace {

/// The step on this node.
struct Launch {
    const Settings& settings;
    const Value& partition;
    Environment job;

    [[nodiscard]] std::string node() const { return lookup(job, "SLURMD_NODENAME").value_or("this node"); }
};

/// Each allowed profile is tried, but the sum of their limits would be hours.
Seconds longest_choice(const Catalog& catalog) {
    Seconds longest = longest_activation(nullptr);
    for (const std::string& name : catalog.allowed()) {
        const Profile profile = catalog.resolve(name);
        longest = std::max(longest, longest_activation(&profile));
    }
    return 5 * longest;
}

/// The helper starts with an empty environment, and reads the job's as data.
Activation ask_helper(const Launch& launch, const Catalog& catalog) {
    const Outcome outcome =
        run({{installed_command(), "--config", launch.settings.config, "helper", "--", launch.partition.value_or("")},
             {},
             longest_choice(catalog),
             serialize(launch.job)});
    if (outcome.end == Outcome::End::exited && !outcome.succeeded() && !outcome.errors.empty()) {
        fail("{}", excerpt(outcome.errors, 8000));
    }
    if (!outcome.succeeded()) {
        fail("the helper {} {}; if the job was not cancelled, tell the admin", installed_command().native(),
             outcome.describe());
    }
    Strings notices = split(outcome.errors, '\n');
    std::erase(notices, "");
    return {parse_patch(outcome.output), notices, {}};
}

/// `profile` is null to take off whichever one the job has.
Activation switch_profile(const Launch& launch, const Config& config, const Profile* profile) {
    if (profile == nullptr && !has_record(launch.job)) return {};
    const Deadline deadline(longest_activation(profile),
                            launch.node() + ": a file system that the profile needs does not answer; tell the admin");
    return profile == nullptr ? deactivate(launch.job)
                              : activate(config, {profile->name, launch.partition.value_or("")}, launch.job);
}

Activation activation_for_step(const Launch& launch) {
    const std::string partition = launch.partition.value_or("");
    Value name = name_for_step(launch.settings.option, launch.job, partition);
    if (name && is_none(*name)) return switch_profile(launch, {}, nullptr);

    static Config config;  // Freeing a large one takes a while, and the task is about to exec.
    try {
        config = load_config(launch.settings.config);
    } catch (const ConfigError& error) {
        if (name) refuse("cannot apply profile {}, because the config is broken: {}", quote(*name), error.what());
        return {
            {}, {fmt::format("warning: no profile is applied, because the config is broken: {}", error.what())}, {}};
    }
    if (!launch.partition && !config.partitions.empty()) {
        fail("slurmctld did not say which partition this job is in; try again, or name a single partition");
    }
    const Catalog catalog(config, partition);
    if (!name) name = name_in_effect(launch.job, partition);
    if (!name) name = catalog.default_name();
    if (!name) return switch_profile(launch, config, nullptr);
    if (is_auto(*name)) return ask_helper(launch, catalog);
    const Profile profile = select_profile(config, *name, partition);
    return switch_profile(launch, config, &profile);
}

SharedResult::Result compute_patch(spank_t spank, const Settings& settings, const Step& step) {
    uint32_t node = 0;
    spank_get_item(spank, S_JOB_NODEID, &node);
    const Launch launch{settings, step.partition, job_environment(spank)};
    try {
        const Activation activation = activation_for_step(launch);
        if (node == 0) {  // Every node would say the same.
            for (const std::string& notice : activation.notices) tell(notice);
            log_use(spank, launch.job, activation.patch, step.partition.value_or(""), settings.option.has_value());
        }
        return serialize(activation.patch);
    } catch (const std::exception& error) {
        // Told before the other tasks learn of it: under --kill-on-bad-exit, their exit would kill this one.
        tell(fmt::format("{}: {}", launch.node(), error.what()));
        return std::nullopt;
    }
}

}  // namespace

bool start_task(spank_t spank, const Settings& settings, Step& step) {
    if (!step.patch) fail("slurmstepd is out of memory; tell the admin");
    const auto patch = step.patch->get([&] { return compute_patch(spank, settings, step); });
    if (!patch) return false;
    for (const auto& [name, value] : parse_patch(*patch)) {
        const spank_err_t status =
            value ? spank_setenv(spank, name.c_str(), value->c_str(), 1) : spank_unsetenv(spank, name.c_str());
        if (status != ESPANK_SUCCESS) fail("Slurm cannot set {}: {}", quote(name), spank_strerror(status));
    }
    return true;
}

}  // namespace gpuenv::spank
