#pragma once

#include <sys/types.h>

#include <vector>

#include "base/files.hpp"

namespace gpuenv {

// What root does before a child of slurmstepd may touch a user's home. One process in the job's cgroup that waits
// unkillably makes Slurm drain the node.

struct Account {
    uid_t user;
    gid_t group;
    std::vector<gid_t> groups;
};

/// Where a process in `cgroup`, a path in /proc/self/cgroup, goes to be outside its job. Nothing if it is in none.
std::optional<Path> cgroup_outside_job(const Path& cgroup, bool is_version_2);

/// Moves this process out of every cgroup of its job. Throws if it cannot.
void leave_jobs_cgroups();

/// Becomes the user for good, in a process that the user cannot trace: it is outside the job's limits. Throws if it
/// cannot.
void become_untraceably(const Account& account);

/// One of the few places for a process that may hang on a home. It is held until each copy of the descriptor is closed.
/// Nothing if all of this user's are taken, or all of the node's. `site` tells the clusters on one machine apart.
std::optional<Descriptor> take_writers_place(uid_t user, const std::string& site);

}  // namespace gpuenv
