#include "launch/step_launch.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/install_tree.hpp"
#include "base/message.hpp"
#include "base/subprocess.hpp"
#include "config/catalog.hpp"
#include "config/config_files.hpp"
#include "config/node_rules.hpp"
#include "container/container_split.hpp"
#include "env/variables.h"
#include "launch/allowed_nodes.hpp"
#include "launch/frozen_project.hpp"
#include "launch/other_node.hpp"
#include "launch/saved_profile.hpp"
#include "launch/submission.hpp"
#include "launch/switching.hpp"
#include "launch/which_profile.hpp"
#include "profile/preload.hpp"
#include "profile/runtime_links.hpp"
#include "slurm/node.hpp"
#include "slurm/told_features.hpp"

namespace gpuenv {
namespace {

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
Activation ask_helper(const StepLaunch& launch, const Catalog& catalog) {
    Strings helper{install_tree().command, "--config", launch.config_file, "helper", "--", launch.partition};
    helper.insert(helper.end(), launch.command.begin(), launch.command.end());
    const Outcome outcome = run(
        {.arguments = helper, .environment = {}, .timeout = longest_choice(catalog), .input = serialize(launch.job)});
    if (outcome.end == Outcome::End::exited && !outcome.succeeded() && !outcome.errors.empty()) {
        fail("{}", excerpt(outcome.errors, 8000));
    }
    if (!outcome.succeeded()) {
        fail("the helper {} {}; if the job was not cancelled, tell the admin", install_tree().command.native(),
             outcome.describe());
    }
    for (const std::string& line : split(outcome.errors, '\n')) {
        if (!line.empty()) tell(line);
    }
    return {parse_patch(outcome.output), {}, {}};
}

/// With its profile marked as another job's, so that auto chooses anew.
Environment without_choice(Environment job) {
    if (auto active = read_active_profile(job)) {
        active->job.clear();
        write_active_profile(*active, job);
    }
    return job;
}

Activation with_profile(const StepLaunch& launch, const Config& config, const std::string& name, ChosenBy how) {
    if (config.job_records) launch.before_recorded_profile();
    const ProfileRequest request{.name = name, .partition = launch.partition, .chosen_by = how};
    const Notices warnings = check_allowed_on_all_nodes(launch, config, request);
    auto same = move_to_this_partition(launch, config, request);
    Activation activation = same ? std::move(*same) : activate(config, request, launch.job);
    activation.notices.insert(activation.notices.end(), warnings.begin(), warnings.end());
    activation.patch[saved_profile_variable] =
        save_profile(config, name, launch.partition, how != ChosenBy::name, launch.job);
    return activation;
}

Activation with_default(const StepLaunch& launch, const Config& config, const Value& name) {
    Activation activation =
        name ? with_profile(launch, config, *name, ChosenBy::partition_default) : deactivate(launch.job);
    if (const PartitionRule* rule = rule_for(config, launch.partition); rule != nullptr && !rule->problem.empty())
        activation.notices = without_config(launch, std::nullopt, ConfigError({rule->problem})).notices;
    if (const PartitionRule* rule = row_for_partition(config.partitions, launch.partition);
        rule != nullptr && launch.has_several_nodes && !is_row_known(rule->nodes, first_node_of(launch.job))) {
        activation.notices.push_back(
            {Notice::Kind::about_node,
             "warning: slurmctld did not tell the features of the job's first node, so this node has the default of "
             "its own kind; to give every node the same software, name a profile with --gpuenv"});
    }
    // An old copy of the config on one node would give the job two stacks.
    const Value expected = default_in_table(launch.job, launch.partition);
    if (expected && expected != name && launch.has_several_nodes) {
        activation.notices.push_back(
            {Notice::Kind::about_node,
             fmt::format("warning: the default profile is {} here, but was {} where the job was submitted; ask the "
                         "admin whether every node has the same config",
                         quote(name.value_or(no_profile)), quote(*expected))});
    }
    return activation;
}

bool is_jobs_own(const std::string& profile, const StepLaunch& launch, const Config& config) {
    if (!name_given(launch.option, launch.job)) return true;
    if (launch.job.contains(saved_profile_variable))
        return saved_config(launch.job, profile, launch.partition).has_value();
    return Catalog(config, launch.partition).default_name().value_or(profile) == profile;
}

StepActivation newly_applied(Activation activation, const StepLaunch& launch, const Config& config) {
    StepActivation step{std::move(activation)};
    Environment job = patched(launch.job, step.activation.patch);
    const Value name = lookup(job, profile_variable);
    if (!name || !has_active_profile(job)) return step;
    step.ancestors = Catalog(config, launch.partition).resolve(*name).ancestors;
    if (!config.job_records) return step;
    const Value saved = step.activation.patch.contains(saved_profile_variable)
                            ? lookup(job, saved_profile_variable)
                            : save_profile(config, *name, launch.partition, is_under_default(job), job);
    step.to_record = {std::move(job), saved.value_or(""), is_jobs_own(*name, launch, config)};
    return step;
}

/// Moving comes first, since the files that the profile needs may be others here.
std::optional<Activation> keep_on_this_node(const ProfileRequest& request, const StepLaunch& launch) {
    const auto active = own_active_profile(launch.job, launch.partition);
    const bool may_keep =
        active && (request.name.empty() || names_profile_of(*active, request.name, launch.config_file));
    Activation activation = (may_keep ? move_to_this_node(launch) : std::nullopt).value_or(Activation());
    const auto kept = keep_profile(request, launch.config_file, patched(launch.job, activation.patch));
    if (kept) add_patch(activation.patch, kept->patch);
    return kept ? std::optional(activation) : std::nullopt;
}

/// auto's choice for a step that has the variables of `job`.
Activation choice_from(Environment job, const StepLaunch& launch, const Config& config) {
    StepLaunch changed = launch;
    changed.job = std::move(job);
    Environment chosen = patched(changed.job, ask_helper(changed, Catalog(config, launch.partition)).patch);
    // A step that names the default gets all of it, whatever has become of the config.
    if (const Value name = lookup(chosen, profile_variable); name && is_under_default(chosen))
        assign(chosen, saved_profile_variable, save_profile(config, *name, launch.partition, true, launch.job));
    return {difference(launch.job, chosen), {}, {}};
}

/// The job's profile was chosen for the first component's nodes, and says nothing about these.
Activation choice_for_component(const StepLaunch& launch, const Config& config) {
    Activation anew = choice_from(without_choice(launch.job), launch, config);
    const Environment chosen = patched(launch.job, anew.patch);
    const auto there = read_active_profile(launch.job);
    const auto here = read_active_profile(chosen);
    std::optional<Activation> same;
    if (there && here && there->chosen_for == here->chosen_for && !there->chosen_for.empty()) {
        const ProfileRequest request{
            .name = here->profile, .partition = launch.partition, .chosen_by = chosen_by(chosen)};
        same = move_to_this_partition(launch, config, request);
        if (!same && there->profile == here->profile) same = keep_on_this_node(request, launch);
    }
    return same ? *same : without_scripts_settings(launch, std::move(anew));
}

/// `read_config` is called only if auto has to choose.
StepActivation under_auto(const StepLaunch& launch, const std::function<const Config&()>& read_config) {
    if (launch.is_later_component) {
        const Config& config = read_config();
        return newly_applied(choice_for_component(launch, config), launch, config);
    }
    Activation moved;
    try {
        if (own_active_profile(launch.job, launch.partition)) moved = move_to_this_node(launch).value_or(Activation());
    } catch (const Error&) {
        // The default that auto fell back to need not suit this node.
        if (!is_under_default(launch.job)) throw;
        moved.patch = difference(launch.job, without_choice(launch.job));
    }
    const Environment job = patched(launch.job, moved.patch);
    const ProfileRequest request{.name = automatic_profile, .partition = launch.partition, .command = launch.command};
    if (const auto kept = keep_profile(request, launch.config_file, job)) {
        add_patch(moved.patch, kept->patch);
        return {moved, true};
    }
    const Config& config = read_config();
    return newly_applied(choice_from(job, launch, config), launch, config);
}

/// The config as it is now, if the step brings the default of another component, and its own is different.
std::optional<Config> config_with_components_default(const StepLaunch& launch) try {
    const Environment& job = launch.job;
    if (!launch.is_later_component || !is_under_default(job) || name_given(launch.option, job) ||
        inherited_name(job, launch.partition))
        return std::nullopt;
    Config config = for_task(load_config(launch.config_file), job);
    if (Catalog(config, launch.partition).default_name() == lookup(job, profile_variable)) return std::nullopt;
    return config;
} catch (const ConfigError&) {
    return std::nullopt;
}

StepActivation activate_on_host(const StepLaunch& launch) {
    using Source = Selection::Source;
    static Config config;  // Freeing a large one takes a while, and the task is about to exec.
    Selection selection;
    try {
        if (const auto own = config_with_components_default(launch)) {
            selection = {Catalog(*own, launch.partition).default_name(), Source::partition_default,
                         ChosenBy::partition_default};
            return newly_applied(without_scripts_settings(launch, with_default(launch, *own, selection.name)), launch,
                                 *own);
        }
        selection = which_profile(Purpose::start_step, launch.option, launch.partition, launch.job,
                                  [&]() -> const Config& { return config = inherited_config(launch, std::nullopt); });
        if (selection.source == Source::partition_default)
            return newly_applied(with_default(launch, config, selection.name), launch, config);

        const std::string& name = *selection.name;
        if (is_none(name)) return {deactivate(launch.job)};
        if (is_auto(name)) {
            return under_auto(launch, [&]() -> const Config& {
                return config = selection.source == Source::named
                                    ? config_with_profile(launch.config_file, name, launch.partition, launch.job)
                                    : inherited_config(launch, name);
            });
        }
        const ProfileRequest to_keep{.name = selection.source == Source::active ? "" : name,
                                     .partition = launch.partition,
                                     .command = launch.command};
        if (auto kept = keep_on_this_node(to_keep, launch)) return {*kept, true};

        // A step that names the job's default gets all of it, as it was when the job started.
        const auto active = own_active_profile(launch.job, launch.partition);
        config = selection.source == Source::named && !(active && names_profile_of(*active, name, launch.config_file) &&
                                                        is_under_default(launch.job))
                     ? config_with_profile(launch.config_file, name, launch.partition, launch.job)
                     : inherited_config(launch, name);
        return newly_applied(with_profile(launch, config, name, ChosenBy::name), launch, config);
    } catch (const ConfigError& error) {
        return {without_config(launch, selection.name, error)};
    } catch (const Error& error) {
        if (selection.chosen_by != ChosenBy::partition_default || is_first_node(launch.job) ||
            !is_other_kind(inherited_config(launch, selection.name), launch.partition, launch.job))
            throw;
        return {without_first_nodes_default(launch.job, error)};
    }
}

StepActivation activate_in_place(const StepLaunch& launch) {
    const bool is_inside = launch.container == Container::entered;
    StepActivation step = is_inside ? activate_inside_container(launch) : activate_on_host(launch);
    Patch& patch = step.activation.patch;
    if (!step.is_kept) add_patch(patch, drop_other_project(patched(launch.job, patch)));
    if (is_inside) return step;
    if (launch.container == Container::still_to_enter) {
        patch = difference(launch.job, before_container(patched(launch.job, patch)));
    } else if (!launch.command.empty() && is_runtime(launch.command.front())) {
        patch = difference(launch.job, watching_for_runtime(patched(launch.job, patch)));
    } else if (!launch.command.empty()) {
        const Environment job = patched(launch.job, patch);
        add_patch(patch, difference(job, keeping_linked_libraries(launch.command.front(), job)));
    }
    return step;
}

/// The first of the variables with the job's state that is damaged, or in another release's format. Null if none is.
const char* unreadable_variable(const Environment& job) {
    for (const char* variable : {undo_variable, settings_undo_variable}) {
        if (job.contains(variable) && !read_active_profile(job, variable)) return variable;
    }
    if (job.contains(saved_profile_variable) && !can_read_saved_profile(job)) return saved_profile_variable;
    return job.contains(frozen_project_variable) && !frozen_project(job) ? frozen_project_variable : nullptr;
}

/// Whether the step is to have what its job has. Any other gets the whole of its own profile, or does not start.
bool continues_job(const StepLaunch& launch) {
    const Value name = name_given(launch.option, launch.job);
    return !launch.is_from_outside && (!name || equal_ignoring_case(*name, text_of(launch.job, profile_variable)));
}

}  // namespace

Config inherited_config(const StepLaunch& launch, const Value& name) {
    const Path root = launch.container == Container::entered ? launch.host_root : Path();
    if (auto saved = saved_config(launch.job, name, launch.partition, root)) return std::move(*saved);
    return with_frozen_project(for_task(ConfigReading(launch.config_file, root).config(), launch.job, root), name,
                               launch.job);
}

Activation without_config(const StepLaunch& launch, const Value& name, const ConfigError& error) {
    if (name) refuse("cannot apply profile {}, because the config is broken: {}", quote(*name), error.what());
    if (const Value expected = default_in_table(launch.job, launch.partition)) {
        refuse(
            "cannot apply the partition's default profile {}, because the config is broken on this node: {}; tell "
            "the admin, or use --gpuenv=none",
            quote(*expected), error.what());
    }
    const std::string warning =
        fmt::format("warning: no profile is applied, because the config is broken: {}", error.what());
    return {{}, {{Notice::Kind::about_node, warning}}, {}};
}

StepActivation activate_step(StepLaunch launch) {
    // Slurm passes the option on as it was typed. The client has made a file's name absolute.
    if (launch.option && looks_like_file(*launch.option))
        launch.option = inherited_name(launch.job, launch.partition).value_or(*launch.option);
    if (const char* variable = continues_job(launch) ? unreadable_variable(launch.job) : nullptr) {
        const std::string warning = fmt::format(
            "warning: this step runs with its environment unchanged, because {} is damaged or comes from another "
            "release of gpuenv; to get the whole profile, submit the job again",
            variable);
        return {{{}, {{Notice::Kind::about_job, warning}}, {}}, true};
    }
    const Patch leftovers = container_leftovers(launch.job);
    launch.job = patched(std::move(launch.job), leftovers);
    StepActivation step = activate_in_place(launch);
    step.activation.patch.insert(leftovers.begin(), leftovers.end());
    add_patch(step.activation.patch, features_to_pass_on(launch.job));
    return step;
}

std::string usage_line(const ProfileUse& use) {
    const std::string extends = use.ancestors.empty() ? "" : " extends=" + join(use.ancestors, ",");
    // The profile comes last, because a project's path may hold any text.
    return printable(fmt::format("job={} uid={} user={} partition={}{} profile={}", use.job, getuid(), quote(use.user),
                                 quote(use.partition), extends, use.profile));
}

}  // namespace gpuenv
