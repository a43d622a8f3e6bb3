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
    std::string digest{};  ///< Stands for a value that is not recorded. It is never shown.
};

/// What the job ran with. Two runs of the same thing differ only in their nodes and GPUs.
std::vector<Fact> facts_of(const JobRecord& record);

/// What the record does not tell, and why, in whole sentences.
Strings gaps_in(const JobRecord& record);

struct Difference {
    std::string subject;
    Value first;
    Value second;
};

/// The details are compared only if both records have them. If a program was observed in only one of the jobs, its
/// software is not compared with what the other started with.
std::vector<Difference> differences(JobRecord first, JobRecord second);

}  // namespace gpuenv
