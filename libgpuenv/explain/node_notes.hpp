// What the gate has left on a job's nodes. Users cannot write there, unlike in their job's comment.
#pragma once

#include "explain/known_job.hpp"
#include "gate/job_notes.hpp"

namespace gpuenv::explain {

struct NodeNotes {
    std::string comment{};
    std::string fault{};  ///< The reason, if the gate has drained it.
    UnixTime drained = 0;
    int gpus = 0;
    std::vector<health::JobFault> job_faults{};  ///< From its report in `gate.report_dir`.
};

struct NotesOfNodes {
    std::map<std::string, NodeNotes> nodes{};
    bool has_slurm_answered = false;
};

/// Asks Slurm once for the nodes of all of these jobs.
NotesOfNodes read_node_notes(const std::vector<KnownJob>& jobs, const SlurmSite& slurm, const Path& config_file);

struct NoteForJob {
    gate::JobNote note;
    bool is_from_gate = false;  ///< If not, it is only in the job's comment, which its owner may have written.
};

std::optional<NoteForJob> note_for(const KnownJob& job, const NotesOfNodes& notes);

struct GateDrain {
    std::string node{};
    std::string reason{};
    UnixTime after_end = 0;  ///< How long after the job's end it came. 0 if the job still ran.
    /// The job had all of the node's GPUs, and the drain came while it ran or soon after.
    bool may_be_for_job = false;
};

/// The job's nodes that the gate has drained since the job started. Nothing if that is not known.
std::optional<std::vector<GateDrain>> drains_since(const KnownJob& job, const NotesOfNodes& notes);

}  // namespace gpuenv::explain
