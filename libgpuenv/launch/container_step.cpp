#include "launch/step_launch.hpp"

#include "base/error.hpp"
#include "config/catalog.hpp"
#include "container/container_split.hpp"
#include "env/expansion.hpp"
#include "env/undo.hpp"
#include "env/variables.h"
#include "launch/which_profile.hpp"
#include "profile/apply_profile.hpp"
#include "profile/bash_hook.hpp"

namespace gpuenv {
namespace {

/// pyxis has put these over the job's own, and one may happen to have the profile's value.
Strings variables_of_image() {
    Strings names{"PATH"};
    for (const std::string& line : split(read_if_possible("/etc/environment"), '\n'))
        names.emplace_back(trimmed(line.substr(0, line.find('='))));
    return names;
}

/// A rule may use a variable that only the toolkit or a module would have set.
bool can_expand(const EnvRule& rule, const Environment& job) try {
    for (const std::string& value : rule.values) expand(value, job, rule.origin);
    return true;
} catch (const UnsetVariable&) {
    return false;
}

/// The job with the parts of a profile that need none of the host's files.
Environment with_settings(const Config& config, const Selection& selection, const StepLaunch& launch,
                          const Environment& bare) {
    const Profile whole = select_profile(config, *selection.name, launch.partition);
    Profile settings;
    settings.env = whole.env;
    std::erase_if(settings.env, [&](const EnvRule& rule) { return !can_expand(rule, bare); });
    settings.required_network = whole.required_network;
    settings.shadow = Shadow::path;
    Shell unused(default_module_timeout);
    auto [builder, active] = apply_profile(settings, rule_for(config, launch.partition), ChosenBy::name, unused, bare);
    builder.set(profile_variable, whole.name);
    builder.set(chosen_by_variable, text_of(selection.chosen_by));
    if (whole.net_plugin) active.net_plugin = whole.net_plugin->path;
    active.changes = changes_between(bare, builder.now());
    Environment job = builder.now();
    write_active_profile(active, job);
    return job;
}

/// The job under the profile that it is to have, as far as that can be made here.
Environment under_profile(const StepLaunch& launch, Notices& notices) {
    Environment bare = launch.job;
    remove_bash_hook(bare);
    if (const auto active = read_active_profile(bare)) bare = undo(*active, bare);
    Selection selection;
    try {
        Config config;
        selection = which_profile(Purpose::start_step, launch.option, launch.partition, launch.job,
                                  [&]() -> const Config& { return config = inherited_config(launch, std::nullopt); });
        if (selection.source == Selection::Source::active) return launch.job;
        // "auto" goes by a Python on the host, which this step does not run.
        if (!selection.name || is_none(*selection.name) || is_auto(*selection.name)) return bare;
        if (selection.source != Selection::Source::partition_default) config = inherited_config(launch, selection.name);
        return with_settings(config, selection, launch, bare);
    } catch (const ConfigError& error) {
        notices = without_config(launch, selection.name, error).notices;
        return bare;
    }
}

}  // namespace

Environment before_container(const Environment& job) {
    auto [inside, offer, bare] = split_for_container(job);
    assign(inside, offer_variable, offer.is_empty() ? Value() : encode_offer(offer));
    return inside;
}

StepActivation activate_inside_container(const StepLaunch& launch) {
    Notices notices;
    const auto [inside, offer, bare] = split_for_container(under_profile(launch, notices));
    constexpr const char* cause =
        "because plugstack.conf lists pyxis before gpuenv; ask the admin to run `gpuenv validate --node`";
    if (!offer.net_plugin.empty() && !offer.required_network.empty()) {
        fail("jobs of several nodes must use the network {}, but NCCL's plugin cannot get into this container, {}",
             quote(offer.required_network), cause);
    }
    if (!offer.net_plugin.empty() && launch.has_several_nodes) {
        notices.push_back(
            {Notice::Kind::about_job,
             fmt::format("warning: NCCL may use TCP, as its network plugin cannot get into this container, {}",
                         cause)});
    }
    Patch patch = difference(launch.job, inside);
    for (const std::string& name : variables_of_image()) patch.erase(name);
    return {{patch, notices, {}}, has_active_profile(launch.job)};
}

}  // namespace gpuenv
