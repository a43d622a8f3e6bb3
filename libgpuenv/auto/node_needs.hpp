// Which nodes a job's own options leave it, and the option that would narrow that further.
#pragma once

#include "config/node_kinds.hpp"
#include "doctor/script/batch_options.hpp"

namespace gpuenv {

/// `groups`, without the nodes that Slurm would not give to a job with these options.
std::vector<NodeGroup> nodes_for_job(std::vector<NodeGroup> groups, const script::BatchOptions& options);

/// Each node's GPUs of that type. An empty type stands for any.
int gpus_of_type(const NodeGroup& group, const std::string& type);

/// The number that an option's value starts with, or 0.
int number_of(const script::BatchOptions& options, const char* name);
/// The same for an amount of memory.
std::int64_t megabytes_of(const script::BatchOptions& options, const char* name);

/// Whether the job asks for memory in any way, so that no default holds.
bool asks_for_memory(const script::BatchOptions& options);
/// The shortest time limit that the job accepts.
Value shortest_time(const script::BatchOptions& options);

/// Whether a node with these features can be part of a job with this --constraint.
bool meets_constraint(const Strings& features, std::string_view constraint);

/// The job's own --exclude, with `unfit` added.
std::string exclusion(Strings unfit, const script::BatchOptions& options);

/// `--constraint=` if features tell `fit` from `unfit` exactly, and otherwise `--exclude=`. It is quoted for a shell.
std::string selecting_option(const Strings& fit, const Strings& unfit, const std::vector<NodeGroup>& groups,
                             const script::BatchOptions& options);

/// In order, and each once.
std::string as_hostlist(Strings names);

/// Such as "v[1-8] (sm_70 with driver 535)".
std::string describe(const NodeKind& kind);

}  // namespace gpuenv
