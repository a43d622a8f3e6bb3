#include "auto/site_trees.hpp"
#include "command.hpp"
#include "config/catalog.hpp"
#include "config/listing.hpp"
#include "env/environment.hpp"
#include "env/shell_code.hpp"
#include "env/variables.h"
#include "launch/activation.hpp"
#include "launch/frozen_project.hpp"
#include "profile/modules/modules.hpp"
#include "profile/scripts/read_only.hpp"
#include "profile/scripts/shell.hpp"

namespace gpuenv::cli {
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

/// "PATH=/opt/cuda/bin:$PATH", where the old value is still there whole.
std::string assignment(const Json& change) {
    const std::string name = change["name"];
    if (change["value"].is_null()) return "unset " + name;
    std::string value = change["value"];
    const std::string was = change["was"].is_null() ? "" : change["was"];
    const std::size_t start =
        is_search_path(name) && !was.empty() ? (":" + value + ":").find(":" + was + ":") : std::string::npos;
    if (start != std::string::npos) value.replace(start, was.size(), "$" + name);
    return name + "=" + value;
}

std::string change_line(const Json& change) {
    return fmt::format("  {}  [{}]", assignment(change), join(change["rules"], ", "));
}

/// Only what differs from `shown`, which is printed above it.
void print_kind(const Json& kind, const Json& shown) {
    fmt::print("\nFor {}\n", listed_kind_text(kind));
    const auto added = [&](const char* key) {
        std::vector<Json> items(kind[key].begin(), kind[key].end());
        std::erase_if(items, [&](const Json& item) { return contains(shown[key], item); });
        return items;
    };
    Strings lines;
    for (const Json& setting : added("settings"))
        lines.push_back(fmt::format("  {}  {}  [{}]", setting.value("key", ""), setting.value("value", ""),
                                    setting.value("rule", "")));
    for (const Json& change : added("changes")) lines.push_back(change_line(change));
    for (const Json& change : shown["changes"]) {
        if (kind["error"].is_null() &&
            !has_any(kind["changes"], [&](const Json& own) { return own["name"] == change["name"]; }))
            lines.push_back(fmt::format("  {} is not changed", change.value("name", "")));
    }
    for (const Json& notice : added("notices")) lines.push_back(fmt::format("  {}", notice.get<std::string>()));
    if (!kind["available"]) {
        lines.push_back(fmt::format("  These nodes do not have it: {}", kind.value("error", "")));
    } else if (!kind["error"].is_null()) {
        const bool is_in_tree = !kind["tree"].is_null() && !kind.contains("unchecked");
        lines.push_back(
            fmt::format("  It cannot be {} {}{}", kind.contains("unchecked") ? "tried" : "applied",
                        is_in_tree ? "with the module tree " + kind.value("tree", "") : "on this machine",
                        kind["error"] == shown["error"] ? ", for the reason above" : ": " + kind.value("error", "")));
    } else if (!shown["error"].is_null() && !kind["tree"].is_null()) {
        lines.insert(lines.begin(), "  It can be applied with the module tree " + kind.value("tree", ""));
    }
    for (const std::string& line : lines.empty() ? Strings{"  The same as above"} : lines) print_line(line);
}

void print_shown(const Json& shown, Exit status) {
    const std::string description = shown["description"];
    print_line(shown["name"].get<std::string>() + (description.empty() ? "" : ": " + description));
    if (!shown["settings"].empty()) fmt::print("\nSettings\n");
    std::vector<Strings> rows;
    for (const Json& setting : shown["settings"]) {
        rows.push_back(
            {"", setting["key"], fmt::format("{}  [{}]", setting.value("value", ""), setting.value("rule", ""))});
    }
    print_table(rows);
    if (!shown["changes"].empty()) fmt::print("\nChanges on this machine\n");
    for (const Json& change : shown["changes"]) print_line(change_line(change));
    if (!shown["functions"].empty()) {
        fmt::print("\nFunctions, for bash\n");
        print_line("  " + join(shown["functions"], " "));
    }
    if (!shown["notices"].empty()) fmt::print("\nNotices\n");
    for (const Json& notice : shown["notices"]) print_line("  " + notice.get<std::string>());
    if (shown["error"].is_null()) return;
    if (shown.contains("unchecked")) {
        fmt::print("\nIt cannot be tried on this machine, but the nodes may have other modules\n");
    } else {
        fmt::print("\nIt cannot be applied {}\n",
                   status == Exit::unchecked ? "without your own scripts" : "on this machine");
    }
    print_line("  " + shown["error"].get<std::string>());
    for (const Json& tree : shown.value("loads_in_trees", Json::array()))
        print_line("  Its modules load from the tree " + tree.get<std::string>());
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

void show(Invocation& invocation) {
    const Environment& environment = invocation.environment;
    Config site = for_question(invocation.config(), invocation.partition, environment);
    const TakenName taken = take_name(invocation.name, Reader::command, environment, [&] { return site; });
    const Config whole = with_frozen_project(site, taken.name, patched(environment, taken.patch));
    std::string partition = invocation.current_partition();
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
    if (!shown["error"].is_null()) invocation.status = shown.contains("unchecked") ? Exit::unchecked : Exit::problem;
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
        if (invocation.status == Exit::problem) invocation.status = Exit::unchecked;
    }
    if (invocation.json) return print_json(shown);
    print_shown(shown, invocation.status);
    for (const Json& kind : shown.value("kinds", Json::array())) print_kind(kind, shown);
}

}  // namespace

void add_show(CLI::App& app, Invocation& invocation) {
    CLI::App& command = add_command(app, "show", "Show what a profile changes, and the rule behind each change",
                                    {"gpuenv show cu124 --partition gpu"});
    command.add_option("NAME", invocation.name, "A profile, or ./FILE.json")->required();
    add_partition_option(command, invocation);
    add_json_flag(command, invocation);
    command.callback([&] { show(invocation); });
}

}  // namespace gpuenv::cli
