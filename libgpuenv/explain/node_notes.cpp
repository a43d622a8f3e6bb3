#include "explain/node_notes.hpp"

#include "config/config_files.hpp"
#include "gate/drain.hpp"
#include "gate/node_report.hpp"
#include "gate/node_settings.hpp"
#include "slurm/gres.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv::explain {
namespace {

/// A prolog runs a little before the job's start, and an epilog a little after its end.
constexpr UnixTime longest_gate = 10 * one_minute;
/// Without an epilog, a fault is found by the next prolog or health check.
constexpr UnixTime soon_after = one_hour;

std::optional<gate::JobNote> note_in_comment(const KnownJob& job) {
    return job.slurm ? gate::note_in(job.slurm->comment) : std::nullopt;
}

/// Empty if it is no node's name.
std::string node_named_in(const gate::JobNote& note) {
    const std::string name = note.finding.substr(0, note.finding.find(':'));
    const auto is_odd = [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '_' && c != '.'; };
    return has_any(name, is_odd) ? "" : name;
}

void add_reports(NotesOfNodes& notes, const Path& config_file) try {
    const std::set<Path> directories = gate::report_dirs(load_config(config_file));
    if (directories.empty()) return;
    const auto read_all = [&] {
        Strings found;
        for (const Path& directory : directories) {
            for (const auto& [node, ignored] : notes.nodes)
                found.insert(found.end(), {node, read_if_possible(directory / (node + ".json"))});
        }
        return found;
    };
    const Strings found = FileWork(read_all).result(Seconds(5));
    for (std::size_t at = 0; at + 1 < found.size(); at += 2) {
        try {
            for (const health::JobFault& fault : gate::decode_node_report(found[at + 1]).job_faults)
                notes.nodes[found[at]].job_faults.push_back(fault);
        } catch (const Error&) {
            continue;
        }
    }
} catch (const Error&) {
    return;
}

/// Job ids come round again, so the fault must be from the job's time.
std::optional<gate::JobNote> note_on_node(const KnownJob& job, const std::string& name, const NodeNotes& node) {
    using Kind = gate::JobNote::Kind;
    // A requeued job that waits has no start, and was submitted anew when it last ended.
    const UnixTime start = job.started() != 0 ? job.started() : job.slurm ? job.slurm->submitted : job.job.time;
    const UnixTime latest = job.ended() == 0 ? 0 : job.ended() + longest_gate;
    const Value listed = gate::fault_in_list(node.comment, job.job.job, start - longest_gate);
    if (listed && (latest == 0 || !gate::fault_in_list(node.comment, job.job.job, latest)))
        return gate::JobNote{Kind::ended, name + ": " + *listed};
    const auto* fault = find_first(node.job_faults, [&](const health::JobFault& one) {
        return one.job == job.job.job && one.time >= start - longest_gate && (latest == 0 || one.time < latest);
    });
    if (fault == nullptr) return std::nullopt;
    return gate::JobNote{fault->kept_job_off ? Kind::kept_off : Kind::ended, name + ": " + fault->text};
}

}  // namespace

NotesOfNodes read_node_notes(const std::vector<KnownJob>& jobs, const SlurmSite& slurm, const Path& config_file) {
    NotesOfNodes notes;
    for (const KnownJob& job : jobs) {
        for (const std::string& node : expand_hostlist(job.job.nodes)) notes.nodes[node];
        if (const auto note = note_in_comment(job)) notes.nodes[node_named_in(*note)];
    }
    notes.nodes.erase("");
    if (notes.nodes.empty()) return notes;
    Strings names;
    names.reserve(notes.nodes.size());
    for (const auto& [name, ignored] : notes.nodes) names.push_back(name);
    const auto rows = slurm.rows({"sinfo", "--all", "--Node", "--nodes=" + compress_hostlist(names)},
                                 {"NodeList", "Gres", "TimeStamp", "Reason", "Comment"});
    notes.has_slurm_answered = rows.has_value();
    for (const Strings& row : rows.value_or(std::vector<Strings>())) {
        NodeNotes& node = notes.nodes[row[0]];
        node = {.comment = row[4], .drained = seconds_in(row[2]), .gpus = count_gpus(row[1])};
        if (row[3].starts_with(gate::reason_prefix)) node.fault = row[3].substr(gate::reason_prefix.size());
    }
    // The config is this cluster's, and another may have nodes of the same names.
    if (slurm.is_local()) add_reports(notes, config_file);
    return notes;
}

std::optional<NoteForJob> note_for(const KnownJob& job, const NotesOfNodes& notes) {
    using Kind = gate::JobNote::Kind;
    const auto told = note_in_comment(job);
    const std::string named = told && told->kind != Kind::memory_held ? node_named_in(*told) : "";
    // A requeued job has left the node that its comment names.
    Strings names = expand_hostlist(job.job.nodes);
    push_unique(names, named);
    for (const std::string& name : names) {
        const auto known = notes.nodes.find(name);
        if (known == notes.nodes.end()) continue;
        const NodeNotes& node = known->second;
        // The comment says more than the node does, such as that the job was requeued.
        if (const auto note = note_on_node(job, name, node)) return NoteForJob{name == named ? *told : *note, true};
        // The node's comment lists no job that was kept off, but the drain has the same text as the note.
        if (name == named && !node.fault.empty() &&
            excerpt(told->finding, 200) == excerpt(name + ": " + node.fault, 200))
            return NoteForJob{*told, true};
    }
    return told ? std::optional(NoteForJob{*told}) : std::nullopt;
}

std::optional<std::vector<GateDrain>> drains_since(const KnownJob& job, const NotesOfNodes& notes) {
    if (!notes.has_slurm_answered) return std::nullopt;
    const Strings names = expand_hostlist(job.job.nodes);
    const int gpus = std::max(job.slurm ? job.slurm->gpus_per_node : 0, names.size() == 1 ? job.job.gpu_count : 0);
    const bool is_running = job.slurm && is_active(job.slurm->state);
    std::vector<GateDrain> drains;
    for (const std::string& name : names) {
        const auto known = notes.nodes.find(name);
        if (known == notes.nodes.end()) continue;
        const NodeNotes& node = known->second;
        if (node.fault.empty() || node.drained < job.started()) continue;
        const UnixTime after_end = job.ended() == 0 ? 0 : std::max(UnixTime{0}, node.drained - job.ended());
        const bool is_soon = job.ended() == 0 ? is_running : after_end <= soon_after;
        drains.push_back({name, node.fault, after_end, is_soon && node.gpus > 0 && gpus >= node.gpus});
    }
    return drains;
}

}  // namespace gpuenv::explain
