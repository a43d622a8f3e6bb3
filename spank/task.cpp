#include "task.hpp"

#include <sys/prctl.h>

#include "base/error.hpp"
#include "base/install_tree.hpp"
#include "base/message.hpp"
#include "base/subprocess.hpp"
#include "config/catalog.hpp"
#include "config/config_files.hpp"
#include "config/config_reader.hpp"
#include "profile/activation.hpp"
#include "profile/choice.hpp"
#include "profile/default_table.hpp"
#include "profile/kept_profile.hpp"
#include "profile/saved_profile.hpp"
#include "usage_log.hpp"

namespace gpuenv::spank {
namespace {

uint32_t number_item(spank_t spank, spank_item_t item) {
    uint32_t number = 0;
    spank_get_item(spank, item, &number);
    return number;
}

/// The step on this node.
struct Launch {
    Launch(spank_t spank, const Settings& given)
        : settings(given),
          job(job_environment(spank)),
          partition(partition_of(std::to_string(number_item(spank, S_JOB_ID)), job)),
          name(name_for_step(settings.option, job, partition)),
          node_count(number_item(spank, S_JOB_NNODES)) {
        // Each component of a heterogeneous step may have a profile of its own, so each has a first node to speak.
        job["SLURM_NODEID"] = std::to_string(number_item(spank, S_JOB_NODEID));
    }

    /// Whether the step names no profile itself, and so is to have its job's.
    [[nodiscard]] bool inherits() const { return !name_given(settings.option, job); }

    const Settings& settings;
    Environment job;
    std::string partition;
    Value name;
    uint32_t node_count;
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
        run({{installed_command(), "--config", launch.settings.config, "helper", "--", launch.partition},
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
    for (const std::string& line : split(outcome.errors, '\n')) {
        if (!line.empty()) tell(line);
    }
    return {parse_patch(outcome.output), {}, {}};
}

Activation without_config(const Launch& launch, const ConfigError& error) {
    if (launch.name)
        refuse("cannot apply profile {}, because the config is broken: {}", quote(*launch.name), error.what());
    if (const Value name = default_in_table(launch.job, launch.partition)) {
        refuse(
            "cannot apply the partition's default profile {}, because the config is broken on this node: {}; tell "
            "the admin, or use --gpuenv=none",
            quote(*name), error.what());
    }
    const std::string warning =
        fmt::format("warning: no profile is applied, because the config is broken: {}", error.what());
    return {{}, {{Notice::Kind::about_node, warning}}, {}};
}

Activation with_profile(const Launch& launch, const Config& config, const std::string& name, ChosenBy how) {
    Activation activation = activate(config, {name, launch.partition, false, how}, launch.job);
    activation.patch[saved_profile_variable] = save_profile(config, name, launch.partition, how != ChosenBy::name);
    return activation;
}

Activation with_default(const Launch& launch, const Config& config) {
    const Value name = Catalog(config, launch.partition).default_name();
    Activation activation =
        name ? with_profile(launch, config, *name, ChosenBy::partition_default) : deactivate(launch.job);
    // An old copy of the config on one node would give the job two stacks.
    const Value expected = default_in_table(launch.job, launch.partition);
    if (expected && expected != name && launch.node_count > 1) {
        activation.notices.push_back(
            {Notice::Kind::about_node,
             fmt::format("warning: the default profile is {} here, but was {} where the job was submitted; ask the "
                         "admin whether every node has the same config",
                         quote(name.value_or(no_profile)), quote(*expected))});
    }
    return activation;
}

Config config_for(const Launch& launch) {
    const Path& file = launch.settings.config;
    if (!launch.inherits()) return config_with_profile(file, *launch.name, launch.partition, launch.job);
    auto saved = saved_config(launch.job, launch.name, launch.partition);
    return saved ? std::move(*saved) : load_config(file);
}

Activation new_activation(const Launch& launch) {
    if (launch.name && is_none(*launch.name)) return deactivate(launch.job);
    static Config config;  // Freeing a large one takes a while, and the task is about to exec.
    try {
        config = config_for(launch);
    } catch (const ConfigError& error) {
        return without_config(launch, error);
    }
    if (!launch.name) return with_default(launch, config);
    if (is_auto(*launch.name)) return ask_helper(launch, Catalog(config, launch.partition));
    return with_profile(launch, config, *launch.name, ChosenBy::name);
}

std::optional<Activation> kept_activation(const Launch& launch) {
    const std::string name = launch.name.value_or("");
    if (is_none(name)) return std::nullopt;
    // An inherited name is that of the job's profile, even if the config no longer knows it.
    const bool is_inherited = launch.inherits() && !is_auto(name);
    return keep_profile({is_inherited ? "" : name, launch.partition}, launch.settings.config, launch.job);
}

SharedResult::Result compute_patch(spank_t spank, const Settings& settings) {
    const Launch launch(spank, settings);
    try {
        if (const auto kept = kept_activation(launch)) return serialize(kept->patch);
        const Activation activation = new_activation(launch);
        for (const std::string& line : lines_to_tell(activation.notices, launch.job)) tell(line);
        if (number_item(spank, S_JOB_NODEID) == 0) {
            log_use(spank, launch.job, activation.patch, launch.partition, settings.option.has_value());
        }
        return serialize(activation.patch);
    } catch (const std::exception& error) {
        // Told before the other tasks learn of it: under --kill-on-bad-exit, their exit would kill this one.
        tell(from_node(error.what(), launch.job));
        return std::nullopt;
    }
}

}  // namespace

bool start_task(spank_t spank, const Settings& settings, Step& step) {
    // proctrack/linuxproc signals no process that is still named slurmstepd. A task that waits here could be neither
    // suspended nor cancelled, and Slurm would drain the node.
    prctl(PR_SET_NAME, "gpuenv");
    if (!step.patch) fail("slurmstepd is out of memory; tell the admin");
    const auto patch = step.patch->get([&] { return compute_patch(spank, settings); });
    if (!patch) return false;
    spank_unsetenv(spank, default_table_variable);
    for (const auto& [name, value] : parse_patch(*patch)) {
        const spank_err_t status =
            value ? spank_setenv(spank, name.c_str(), value->c_str(), 1) : spank_unsetenv(spank, name.c_str());
        if (status != ESPANK_SUCCESS) fail("Slurm cannot set {}: {}", quote(name), spank_strerror(status));
    }
    return true;
}

}  // namespace gpuenv::spank
