#pragma once

#include "base/json.hpp"
#include "env/environment.hpp"
#include "record/record.hpp"

namespace gpuenv {

/// Throws with the next step if the job has none.
JobRecord required_record(const std::string& id, const Environment& environment);

Json job_json(const JobRecord& record);

/// One fact about a job, for people.
struct Fact {
    std::string subject;  ///< Such as "nvcc", "package torch" or "variable PATH".
    std::string value;
};

/// What the job ran with. Two runs of the same thing differ only in their nodes and GPUs.
std::vector<Fact> facts_of(const JobRecord& record);

struct Difference {
    std::string subject;
    Value first;
    Value second;
};

/// The details are compared only if both records have them.
std::vector<Difference> differences(JobRecord first, JobRecord second);

}  // namespace gpuenv
