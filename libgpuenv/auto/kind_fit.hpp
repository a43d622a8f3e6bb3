// Which kinds of node can run a job. It is quick enough for a submission.
#pragma once

#include "auto/job_software.hpp"
#include "auto/site_trees.hpp"

namespace gpuenv {

struct KindFit {
    std::string partition;
    NodeKind kind;
    std::string misfit{};   ///< Why the job cannot run there. Empty if it can, or if that is not known.
    std::string refusal{};  ///< Set if the kind does not allow the profile. It is what the job would be told there.
    std::string tree{};     ///< The name of the nodes' module tree, if it is known.
};

/// The kinds with GPUs.
std::vector<KindFit> gpu_kinds(const Config& config, const std::string& partition,
                               const std::vector<NodeGroup>& groups);

/// Each with its `tree`. A kind whose nodes have several trees becomes several kinds.
std::vector<KindFit> split_by_tree(const std::vector<KindFit>& kinds, const std::vector<NodeGroup>& groups,
                                   const SiteTrees& trees);

/// For "auto": the software has no code for the GPU, needs a newer driver, or can have none of the kind's profiles.
/// Each kind is judged in its own module tree.
void judge_command(const Strings& command, const script::BatchOptions& options, const doctor::JobContext& context,
                   const std::vector<NodeGroup>& groups, std::vector<KindFit>& kinds);
/// The same, for software that has been found.
void judge_software(const JobSoftware& software, const doctor::JobContext& context, std::vector<KindFit>& kinds);

/// Empty unless the script compiles and starts a program that the target cannot run, under any profile.
std::string why_builds_cannot_run(const JobSoftware& software, const GpuTarget& target);

/// For a named profile: the kind does not have it, or does not allow it.
void judge_permission(const std::string& name, const Config& config, std::vector<KindFit>& kinds);

/// For the kinds that allow it: the kind's tree lacks its modules, or its toolkit cannot serve the kind.
void judge_profile(const std::string& name, const Config& config, const Environment& environment,
                   const std::vector<NodeGroup>& groups, std::vector<KindFit>& kinds);

/// The nodes of the kinds that fit, or of those that do not.
Strings nodes_of(const std::vector<KindFit>& kinds, bool that_fit);

}  // namespace gpuenv
