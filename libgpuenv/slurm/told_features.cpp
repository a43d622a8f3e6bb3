#include "slurm/told_features.hpp"

#include <set>

#include "env/variables.h"
#include "slurm/hostlist.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv {
namespace {

constexpr std::size_t size_limit = 30'000;

thread_local std::set<std::string> asked;
/// Each is such as "d[1-4]=v100,ib".
thread_local Strings answers;

/// The variable starts with the job's id, since another job may find other nodes under the same names.
Strings all_answers(const Environment& job) {
    const Strings inherited = words(text_of(job, features_variable));
    Strings all = answers;
    if (!inherited.empty() && inherited.front() == text_of(job, "SLURM_JOB_ID"))
        all.insert(all.end(), inherited.begin() + 1, inherited.end());
    return all;
}

}  // namespace

std::optional<Strings> told_features(const std::string& node, const Environment& job) {
    for (const std::string& answer : all_answers(job)) {
        const std::size_t mark = answer.find('=');
        if (mark != std::string::npos && hostlist_has(answer.substr(0, mark), node))
            return except(words(answer.substr(mark + 1), ","), {"(null)"});
    }
    return std::nullopt;
}

void ask_for_features(const Strings& nodes, const Environment& job) {
    Strings unknown = nodes;
    std::erase_if(unknown,
                  [&](const std::string& name) { return told_features(name, job) || !asked.insert(name).second; });
    if (unknown.empty()) return;
    const SlurmSite slurm(job);
    if (slurm.conf().empty()) return;  // This is no node of a cluster.
    // For a single node, slurmctld sends only that one.
    for (const Strings& row : slurm.table(
             {"sinfo", "--noheader", "--all", "--exact", "--nodes=" + compress_hostlist(unknown)}, {"%N", "%f"})) {
        if (!row[0].empty()) push_unique(answers, row[0] + "=" + row[1]);
    }
}

Patch features_to_pass_on(const Environment& job) {
    const std::string value = text_of(job, "SLURM_JOB_ID") + " " + join(all_answers(job), " ");
    return answers.empty() || value.size() > size_limit ? Patch() : Patch{{features_variable, value}};
}

}  // namespace gpuenv
