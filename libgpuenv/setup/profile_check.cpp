#include <set>

#include "base/error.hpp"
#include "config/catalog.hpp"
#include "config/layers.hpp"
#include "env/expansion.hpp"
#include "launch/activation.hpp"
#include "profile/scripts/read_only.hpp"
#include "setup/node_check.hpp"

namespace gpuenv::setup {
namespace {

bool depends_on_job(const Profile& profile) {
    const auto expands = [](const std::string& text) { return mentions(text, "${"); };
    const Strings modules = profile.modules ? profile.modules->load.value_or(Strings()) : Strings();
    return has_any(modules, expands) || has_any(path_settings, [&](auto& key) {
               return profile.*key.second && expands((profile.*key.second)->path);
           });
}

}  // namespace

void check_profiles(const Config& config, const SlurmSite& slurm, const Environment& environment, NodeReport& report) {
    Strings partitions;
    for (const Strings& row : slurm.nodes({"%R"}, own_node_name(environment))) partitions.push_back(row[0]);
    if (partitions.empty()) {
        // Not a compute node, so every rule is tried, by a name that it matches.
        partitions.emplace_back();
        for (const PartitionRule& rule : config.partitions) partitions.push_back(rule.match.front());
    }
    const Environment bare = bare_environment(environment);
    std::set<std::pair<const PartitionRule*, std::string>> tried;
    for (const std::string& partition : partitions) {
        const PartitionRule* rule = rule_for(config, partition);
        const Catalog catalog(config, rule);
        for (const std::string& name : catalog.allowed()) {
            const bool is_special =
                rule != nullptr && (!rule->profiles.empty() || !rule->env.empty() || !rule->archs.empty());
            if (!tried.emplace(is_special ? rule : nullptr, name).second) continue;
            const Profile profile = catalog.resolve(name);
            if (profile.net_plugin || (profile.nccl && profile.nccl_in_containers == true))
                report.offers_to_containers = true;
            const ReadOnly read_only(config);
            try {
                const Activation activation = activate(config, {name, partition}, bare);
                if (const Value trouble = net_plugin_trouble(patched(bare, activation.patch)))
                    push_unique(report.problems, fmt::format("{}: {}", profile.place, *trouble));
                for (const auto& [kind, text] : activation.notices) {
                    if (kind == Notice::Kind::deprecation || kind == Notice::Kind::module_output) continue;
                    push_unique(report.warnings, fmt::format("{}: {}", profile.place, text));
                }
            } catch (const Error& error) {
                // It may be only this account that lacks, say, its own conda environment.
                const bool needs_variable = dynamic_cast<const UnsetVariable*>(&error) != nullptr;
                const bool is_personal = depends_on_job(profile) && (needs_variable || profile.python);
                const bool is_unchecked =
                    !is_personal && !read_only.left_out().empty() && error.status() != Exit::usage;
                if (is_unchecked) report.unchecked = "a profile";
                push_unique(is_personal || is_unchecked ? report.warnings : report.problems,
                            fmt::format("{}: {}", profile.place, error.what()));
            }
        }
    }
}

}  // namespace gpuenv::setup
