// The features of a dynamic node are in no file. Where they cannot be seen on its slurmd's command line, as from
// another node, only slurmctld has them. A job asks once, and its steps inherit the answer.
#pragma once

#include "env/environment.hpp"

namespace gpuenv {

/// What `job` has inherited, or this process has been told.
std::optional<Strings> told_features(const std::string& node, const Environment& job);

/// Asks slurmctld about those of `nodes` that this process has not asked about yet.
void ask_for_features(const Strings& nodes, const Environment& job);

/// What passes the answers on to the job's steps. Empty if nothing was asked.
Patch features_to_pass_on(const Environment& job);

}  // namespace gpuenv
