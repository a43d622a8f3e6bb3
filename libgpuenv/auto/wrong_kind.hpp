// What a job is told that has landed on the wrong kind of node.
#pragma once

#include "auto/job_software.hpp"

namespace gpuenv {

/// Whether a job in a mixed partition has asked for no GPU. Nothing places such a job, so no kind of node is wrong for
/// it.
bool is_without_gpus(const doctor::JobContext& context);

/// Empty unless some kinds of the partition's nodes can run the software, and others cannot. Only a job that is about
/// to fail asks slurmctld.
std::string advice_on_nodes(const doctor::JobContext& context, const JobSoftware& software);

}  // namespace gpuenv
