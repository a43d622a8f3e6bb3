#include "slurm/node.hpp"

#include <cstdlib>

#include "env/variables.h"
#include "slurm/dynamic_node.hpp"
#include "slurm/hostlist.hpp"
#include "slurm/node_lines.hpp"
#include "slurm/slurm_site.hpp"
#include "slurm/told_features.hpp"

namespace gpuenv {
namespace {

Strings nodes_of_job(const Environment& job) {
    return expand_hostlist(lookup(job, "SLURM_JOB_NODELIST").value_or(text_of(job, "SLURM_NODELIST")));
}

}  // namespace

// In a container, Slurm's commands are out of reach.
Node::Node(std::string name, const Environment& environment, const Path& root)
    : name_(std::move(name)), root_(root), may_ask_(root.empty()) {
    for (const char* kept :
         {"PATH", "HOME", "SLURMD_NODENAME", "SLURM_JOB_ID", "SLURM_JOB_NODELIST", features_variable})
        assign(environment_, kept, lookup(environment, kept));
    // In slurmstepd, the process's own variable is slurmd's, which under configless Slurm leads to its cached copy.
    const char* own = std::getenv("SLURM_CONF");
    assign(environment_, "SLURM_CONF", own != nullptr ? Value(own) : lookup(environment, "SLURM_CONF"));
}

const Strings& Node::features() const {
    if (!features_ && !name_.empty()) {
        const Path conf = find_slurm_conf(environment_);
        features_ = configured_features(name_, root_.empty() ? conf : resolved_under(root_, conf));
        if (!features_) features_ = dynamic_features(name_, (root_.empty() ? Path("/") : root_) / "proc");
        if (!features_ && may_ask_) {
            // The first node runs the batch script, so it asks for all of the job's steps.
            const Strings all = nodes_of_job(environment_);
            const bool is_first =
                !all.empty() && all.front() == name_ && lookup(environment_, "SLURMD_NODENAME") == name_;
            ask_for_features(is_first ? all : Strings{name_}, environment_);
        }
        if (!features_) features_ = told_features(name_, environment_);
        is_unknown_ = !features_;
    }
    return features_ ? *features_ : features_.emplace();
}

bool Node::has_known_features() const {
    return !features().empty() || !is_unknown_;
}

Node Node::without_asking() const {
    Node same = *this;
    same.may_ask_ = false;
    return same;
}

std::vector<Node> Node::all_of(const Strings& names, const Environment& environment) {
    const Environment own = Node("", environment).environment_;
    const TextMap written = features_of_all_nodes(read_slurm_settings(find_slurm_conf(own)));
    Strings dynamic = names;
    std::erase_if(dynamic, [&](const std::string& name) { return written.contains(name); });
    if (dynamic.size() > 1) ask_for_features(dynamic, own);
    std::vector<Node> nodes;
    nodes.reserve(names.size());
    for (const std::string& name : names)
        nodes.push_back(written.contains(name) ? Node(name, words(written.at(name), ",")) : Node(name, environment));
    return nodes;
}

bool Node::fits(const Strings& host_lists, const Strings& wanted_features) const {
    const auto has_name = [&](const std::string& list) { return hostlist_has(list, name_); };
    const auto is_present = [&](const std::string& feature) { return contains(features(), feature); };
    return (host_lists.empty() || has_any(host_lists, has_name)) &&
           (wanted_features.empty() || has_any(wanted_features, is_present));
}

Node node_of_task(const Environment& job, const Path& root) {
    return {text_of(job, "SLURMD_NODENAME"), job, root};
}

Node first_node_of(const Environment& job, const Path& root) {
    const Strings names = nodes_of_job(job);
    return names.empty() ? node_of_task(job, root) : Node(names.front(), job, root);
}

}  // namespace gpuenv
