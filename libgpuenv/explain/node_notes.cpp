#include "explain/node_notes.hpp"

#include "config/config_files.hpp"
#include "gate/node_report.hpp"
#include "gate/node_settings.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv::explain {
namespace {

/// Job ids come round again. A prolog runs a little before the job's record is made.
UnixTime earliest_time(const JobRecord& job) {
    return job.time - 10 * one_minute;
}

std::optional<gate::JobNote> note_in_report(const JobRecord& job, const Path& file) try {
    const gate::NodeReport report = gate::decode_node_report(read_if_possible(file));
    const auto* fault = find_first(report.job_faults, [&](const health::JobFault& one) {
        return one.job == job.job && one.time >= earliest_time(job);
    });
    if (fault == nullptr) return std::nullopt;
    using Kind = gate::JobNote::Kind;
    return gate::JobNote{fault->kept_job_off ? Kind::kept_off : Kind::ended, report.node + ": " + fault->text};
} catch (const Error&) {
    return std::nullopt;
}

std::optional<gate::JobNote> note_in_reports(const JobRecord& job, const Path& config_file) try {
    const std::set<Path> directories = gate::report_dirs(load_config(config_file));
    const auto search = [&] {
        for (const Path& directory : directories) {
            for (const std::string& node : expand_hostlist(job.nodes)) {
                if (const auto note = note_in_report(job, directory / (node + ".json"))) return Strings{note->text()};
            }
        }
        return Strings{""};
    };
    return directories.empty() ? std::nullopt : gate::note_in(FileWork(search).result(Seconds(5)).at(0));
} catch (const Error&) {
    return std::nullopt;
}

}  // namespace

std::optional<gate::JobNote> note_from_nodes(const JobRecord& job, const SlurmSite& slurm, const Path& config_file) {
    if (job.nodes.empty()) return std::nullopt;
    for (const auto& [node, comment] : gate::node_comments(slurm, job.nodes)) {
        if (const Value fault = gate::fault_in_list(comment, job.job, earliest_time(job)))
            return gate::JobNote{gate::JobNote::Kind::ended, node + ": " + *fault};
    }
    return note_in_reports(job, config_file);
}

}  // namespace gpuenv::explain
