#include "auto/node_needs.hpp"

#include <fmt/format.h>

#include <set>

#include "gpu/gpu_target.hpp"
#include "slurm/gres.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv {
namespace {

using script::BatchOption;
using script::BatchOptions;

/// Slurm reads & and | from left to right, with neither binding tighter.
bool take_expression(const Strings& features, std::string_view& text, int depth) {
    bool result = true;
    for (char joint = '&'; !text.empty(); text.remove_prefix(1)) {
        const bool is_negated = text.starts_with('!');
        text.remove_prefix(is_negated ? 1 : 0);
        bool term = true;
        if (depth < 8 && text.find_first_of("([") == 0) {
            text.remove_prefix(1);
            term = take_expression(features, text, depth + 1);
            text.remove_prefix(text.empty() ? 0 : 1);
        } else {
            const std::string_view name = text.substr(0, text.find_first_of("&,|)]*"));
            term = contains(features, name) != is_negated;
            text.remove_prefix(name.size());
        }
        const bool is_counted = text.starts_with('*');
        if (is_counted) text.remove_prefix(std::min(text.find_first_not_of("*0123456789"), text.size()));
        term = term || is_counted;  // Only some of the job's nodes need such a feature.
        result = joint == '|' ? result || term : result && term;
        if (text.empty() || text.find_first_of(")]") == 0) break;
        joint = text.front();
    }
    return result;
}

/// It counts only what each of the job's nodes must have, so it never leaves out a node that Slurm could choose.
bool is_large_enough(const NodeGroup& group, const BatchOptions& options, bool uses_gres) {
    const bool has_one_node = options.value("nodes") == "1";
    const std::int64_t all_tasks = number_of(options, "ntasks");
    const std::int64_t per_node = number_of(options, "ntasks-per-node");
    // Beside --ntasks, --ntasks-per-node is only a limit.
    const bool fills_nodes = all_tasks == 0 || all_tasks == per_node * number_of(options, "nodes");
    const std::int64_t tasks = std::max<std::int64_t>(fills_nodes ? per_node : has_one_node ? all_tasks : 1, 1);
    const std::int64_t cpus =
        options.value("overcommit") ? 1 : tasks * std::max(number_of(options, "cpus-per-task"), 1);
    const auto has_gpus = [&](const BatchOption& option) {
        const bool is_for_node = option.name == "gres" || option.name == "gpus-per-node" || has_one_node;
        const std::int64_t count = script::gpu_count_in(option);
        const std::int64_t wanted = option.name == "gpus-per-task" ? count * tasks
                                    : is_for_node                  ? count
                                                                   : std::min<std::int64_t>(count, 1);
        const bool has_several_types = option.name.starts_with("gpus") && contains(option.value, ',');
        return !uses_gres || options.find(option.name) != &option || has_several_types ||
               gpus_of_type(group, script::gpu_type_in(option)) >= wanted;
    };
    const std::int64_t memory =
        std::max(megabytes_of(options, "mem"), std::min<std::int64_t>(megabytes_of(options, "mem-per-cpu"), 1 << 24) *
                                                   std::min<std::int64_t>(cpus, 1 << 24));
    return std::ranges::all_of(options.options, has_gpus) && (group.cpus == 0 || cpus <= group.cpus) &&
           (group.megabytes == 0 || memory <= group.megabytes);
}

/// The fewest of `candidates` that all of `groups` have one of. None if there are no such.
Strings covering_features(std::vector<const NodeGroup*> groups, const Strings& candidates) {
    Strings chosen;
    while (!groups.empty()) {
        const auto count = [&](const std::string& feature) {
            return std::ranges::count_if(groups,
                                         [&](const NodeGroup* group) { return contains(group->features, feature); });
        };
        const auto best = std::ranges::max_element(candidates, {}, count);
        if (best == candidates.end() || count(*best) == 0) return {};
        chosen.push_back(*best);
        std::erase_if(groups, [&](const NodeGroup* group) { return contains(group->features, *best); });
    }
    return chosen;
}

std::vector<const NodeGroup*> groups_with_any(const Strings& nodes, const std::vector<NodeGroup>& groups) {
    const std::set<std::string> wanted(nodes.begin(), nodes.end());
    std::vector<const NodeGroup*> found;
    for (const NodeGroup& group : groups) {
        if (has_any(group.names, [&](const std::string& name) { return wanted.contains(name); }))
            found.push_back(&group);
    }
    return found;
}

}  // namespace

int gpus_of_type(const NodeGroup& group, const std::string& type) {
    int count = 0;
    for (const std::string& entry : split(group.gres, ',')) {
        if (type.empty() || mentions(lowercase(entry), ":" + lowercase(type) + ":")) count += count_gpus(entry);
    }
    return count;
}

int number_of(const BatchOptions& options, const char* name) {
    return parse_number(number_after("=" + options.value(name).value_or(""), "=")).value_or(0);
}

std::int64_t megabytes_of(const BatchOptions& options, const char* name) {
    const std::string text = lowercase(options.value(name).value_or(""));
    const std::int64_t number = number_of(options, name);
    return contains(text, 'k') ? number >> 10U : number << (contains(text, 'g') ? 10U : contains(text, 't') ? 20U : 0U);
}

bool asks_for_memory(const BatchOptions& options) {
    return options.value("mem") || options.value("mem-per-cpu") || options.value("mem-per-gpu");
}

Value shortest_time(const BatchOptions& options) {
    return options.value(options.value("time-min") ? "time-min" : "time");
}

std::string as_hostlist(Strings names) {
    const auto key = [](const std::string& name) {
        return std::tuple(name.substr(0, name.find_last_not_of("0123456789") + 1), name.size(), name);
    };
    std::ranges::sort(names, {}, key);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    return compress_hostlist(names);
}

bool meets_constraint(const Strings& features, std::string_view constraint) {
    return take_expression(features, constraint, 0);
}

std::vector<NodeGroup> nodes_for_job(std::vector<NodeGroup> groups, const BatchOptions& options) {
    const bool uses_gres = has_any(groups, [](const NodeGroup& group) { return count_gpus(group.gres) > 0; });
    const std::string excluded = options.value("exclude").value_or("");
    const std::string required = options.value("nodelist").value_or("");
    // Slurm adds other nodes to the list only if the job needs more.
    const bool has_all_nodes =
        !required.empty() && number_of(options, "nodes") <= std::ssize(expand_hostlist(required));
    for (NodeGroup& group : groups) {
        std::erase_if(group.names, [&](const std::string& name) {
            return hostlist_has(excluded, name) || (has_all_nodes && !hostlist_has(required, name));
        });
    }
    std::erase_if(groups, [&](const NodeGroup& group) {
        return group.names.empty() || !meets_constraint(group.features, options.value("constraint").value_or("")) ||
               !is_large_enough(group, options, uses_gres);
    });
    return groups;
}

std::string exclusion(Strings unfit, const BatchOptions& options) {
    const std::string own = options.value("exclude").value_or("");
    return (own.empty() ? "" : own + ",") + as_hostlist(std::move(unfit));
}

std::string selecting_option(const Strings& fit, const Strings& unfit, const std::vector<NodeGroup>& groups,
                             const BatchOptions& options) {
    const auto good = groups_with_any(fit, groups);
    Strings candidates;
    for (const NodeGroup* group : good) {
        for (const std::string& feature : group->features) push_unique(candidates, feature);
    }
    for (const NodeGroup* group : groups_with_any(unfit, groups)) candidates = except(candidates, group->features);
    // The GPUs' own names say best why these nodes were chosen.
    Strings models = candidates;
    std::erase_if(models, [](const std::string& feature) { return !arch_of_model(feature); });
    Strings features = covering_features(good, models);
    if (features.empty()) features = covering_features(good, candidates);
    if (features.empty() || !options.value("constraint").value_or("").empty())
        return "--exclude=" + shell_word(exclusion(unfit, options));
    return "--constraint=" + shell_word(join(features, "|"));
}

std::string describe(const NodeKind& kind) {
    const std::string nodes = kind.nodes.empty() ? kind.title : excerpt(as_hostlist(kind.nodes), 60);
    const std::string gpus = describe(GpuTarget{kind.rule.archs, kind.rule.driver, ""});
    return kind.rule.archs.empty() && !kind.rule.driver ? nodes : fmt::format("{} ({})", nodes, gpus);
}

}  // namespace gpuenv
