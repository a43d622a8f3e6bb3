#pragma once

#include "launch/step_launch.hpp"
#include "launch/submission.hpp"
#include "record/record.hpp"

namespace gpuenv {

// A step that joins a job gets the profile that the job started with. srun sends what the job's record has. The node
// has all of it for as long as a step of the job runs there, and that comes first.

/// In srun. Nothing unless the record is the user's own, and of the job that has this id now. It warns if it cannot
/// tell.
std::optional<JobRecord> record_to_join(const std::string& id, const Environment& environment);
/// The change that gives a step the record's profile.
Patch profile_of(const JobRecord& record);

/// On the node, for a step that names no profile. Empty unless it joins a job that has a step here. It warns if the
/// step will lack a project's variables.
Patch profile_to_join(const std::string& id, const StepLaunch& launch);

/// A step with another profile does not carry its job's project. If srun names that file again from inside such a step,
/// this change brings the settings back from the node, so that it gets them as they were submitted.
Patch project_from_node(const Submission& submission);

}  // namespace gpuenv
