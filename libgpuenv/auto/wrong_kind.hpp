// What a job is told that has landed on the wrong kind of node.
#pragma once

#include "auto/job_software.hpp"

namespace gpuenv {

/// Empty unless some kinds of the partition's nodes can run the software, and others cannot. Only a job that is about
/// to fail asks slurmctld.
std::string advice_on_nodes(const doctor::JobContext& context, const JobSoftware& software);

}  // namespace gpuenv
