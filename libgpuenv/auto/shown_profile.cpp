#include "auto/shown_profile.hpp"

#include "auto/site_trees.hpp"
#include "config/catalog.hpp"
#include "config/listed_kinds.hpp"
#include "config/listing.hpp"
#include "env/shell_code.hpp"
#include "env/variables.h"
#include "launch/activation.hpp"
#include "launch/frozen_project.hpp"
#include "profile/modules/modules.hpp"
#include "profile/scripts/read_only.hpp"
#include "profile/scripts/shell.hpp"

namespace gpuenv {
namespace {

/// What the profile comes to on this machine.
Json changes_of(const Activation& activation, const Environment& before) {
    Json changes = Json::array();
    for (const auto& [name, rules] : activation.origins) {
        const auto change = activation.patch.find(name);
        const bool bookkeeping = name != "LOADEDMODULES" && (is_module_bookkeeping(name) || !is_identifier(name) ||
                                                             name == unexported_functions_variable);
        if (change == activation.patch.end() || bookkeeping) continue;
        changes.push_back({{"name", name},
                           {"value", or_null(change->second)},
                           {"was", or_null(lookup(before, name))},
                           {"rules", rules}});
    }
    return changes;
}

/// The bash functions that the profile's modules define.
Strings functions_of(const Activation& activation) {
    Strings functions = functions_defined_by(text_of(patched({}, activation.patch), unexported_functions_variable));
    for (const auto& [name, value] : activation.patch) {
        const Value function = exported_function(name);
        if (function && value && activation.origins.contains(name) && !is_module_bookkeeping(name))
            functions.push_back(*function);
    }
    return functions;
}

/// Adds the profile's settings to `shown`, and what they come to in `tree`. True if its modules or scripts failed.
bool add_effects(const Config& config, const ProfileRequest& request, const Environment& bare, const SiteTrees* trees,
                 const std::string& tree, Json& shown) {
    for (const char* key : {"settings", "changes", "notices", "functions"}) shown[key] = Json::array();
    shown["error"] = nullptr;
    try {
        shown["settings"] = settings_json(settings_of(select_profile(config, request.name, request.partition)));
        Json effects;
        const auto apply = [&](const Environment& before) {
            const Activation activation = activate(config, request, before);
            effects = {{"changes", changes_of(activation, before)}, {"functions", functions_of(activation)}};
            for (const Notice& notice : activation.notices) effects["notices"].push_back(notice.text);
            return patched(before, activation.patch);
        };
        (void)(trees == nullptr ? apply(bare) : trees->applied_in(tree, bare, apply));
        shown.update(effects);
    } catch (const ScriptFailed& error) {
        shown["error"] = error.what();
        return true;
    } catch (const Error& error) {
        shown["error"] = error.what();
    }
    return false;
}

/// Empty unless all of the kind's nodes are known to have the same one.
std::string tree_of(const NodeKind& kind, const std::vector<NodeGroup>& groups, const SiteTrees* trees) {
    if (trees == nullptr) return "";
    const auto sorted = trees->sort_nodes(kind.nodes, groups);
    return sorted.size() == 1 ? sorted.begin()->first : "";
}

/// The other module trees in which the profile's modules load.
Strings trees_that_load(const Profile& profile, const SiteTrees* trees) try {
    Strings names;
    if (trees == nullptr || !profile.modules) return names;
    for (const SiteTrees::Loaded& loaded : trees->load_elsewhere("", *profile.modules)) names.push_back(loaded.tree);
    return names;
} catch (const Error&) {
    return {};
}

}  // namespace

ShownProfile show_profile(const Config& site, const std::string& name, std::string partition,
                          const Environment& environment) {
    const TakenName taken = take_name(name, Reader::command, environment, [&] { return site; });
    const Config whole = with_frozen_project(site, taken.name, patched(environment, taken.patch));
    if (partition.empty()) partition = partition_of_node_profile(whole, taken.name);
    const PartitionRule* rule = rule_for(whole, partition);
    // A task's rule is already its node's, and has no `nodes` left.
    const auto kinds =
        rule == nullptr || rule->nodes.empty() ? std::vector<NodeKind>() : listed_kinds(whole, partition, environment);
    const auto is_on = [&](const NodeKind& kind) { return rule_offers(whole, kind.rule, taken.name); };
    const NodeKind* first = kinds.empty() || rule_offers(whole, *rule, taken.name) ? nullptr : find_first(kinds, is_on);
    const Config config = first == nullptr ? whole : for_kind(whole, partition, first->number);
    const Profile profile = select_profile(config, taken.name, partition);
    Json shown{{"name", profile.name},
               {"description", taken.description.value_or(profile.description.value_or(""))},
               {"partition", partition}};
    const ReadOnly read_only(site);
    const Environment bare = bare_environment(environment);
    const auto trees = profile.modules ? std::make_unique<SiteTrees>(site, bare, profile.modules) : nullptr;
    const auto groups = trees && !trees->others().empty() && !kinds.empty()
                            ? node_groups(SlurmSite(environment), partition)
                            : std::vector<NodeGroup>();
    const auto add_effects_under = [&](const Config& own, const std::string& tree, Json& into) {
        const bool has_failed = add_effects(own, {profile.name, partition}, bare, trees.get(), tree, into);
        const auto modules =
            has_failed && trees && !kinds.empty() ? select_profile(own, profile.name, partition).modules : std::nullopt;
        if (modules && trees->may_load_on_nodes(tree, *modules)) into["unchecked"] = true;
        return has_failed;
    };
    if (add_effects_under(config, "", shown)) shown["loads_in_trees"] = trees_that_load(profile, trees.get());
    Exit status = Exit::fine;
    if (!shown["error"].is_null()) status = shown.contains("unchecked") ? Exit::unchecked : Exit::problem;
    for (const NodeKind& kind : kinds) {
        Json row = listed_kind_json(kind);
        row["available"] = is_on(kind);
        const std::string tree = tree_of(kind, groups, trees.get());
        row["tree"] = or_null(tree);
        add_effects_under(for_kind(whole, partition, kind.number), tree, row);
        shown["kinds"].push_back(std::move(row));
    }
    if (!read_only.left_out().empty()) {
        shown["notices"].push_back(not_run_text(read_only.left_out()) + "; to see all changes, use `gpuenv env`");
        if (status == Exit::problem) status = Exit::unchecked;
    }
    return {shown, status};
}

}  // namespace gpuenv
