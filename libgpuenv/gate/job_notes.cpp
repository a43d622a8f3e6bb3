#include "gate/job_notes.hpp"

#include "gate/drain.hpp"

namespace gpuenv::gate {
namespace {

/// For each kind of note.
constexpr auto endings = std::to_array<std::string_view>({
    ". The node is drained. This job did not cause the fault.",
    ". The job still runs on this node, so check its results.",
    ". The GPU failed while this job had it, so check its results.",
    ". The GPU failed while this job had it, so the job was requeued.",
    ". This job has less GPU memory than usual, so tell the admin.",
});

}  // namespace

std::string JobNote::text() const {
    return fmt::format("{}{}{}", reason_prefix, excerpt(finding, 340), endings.at(static_cast<std::size_t>(kind)));
}

std::string with_note(const std::string& comment, const JobNote& note) {
    const std::string own = comment.substr(0, comment.find(reason_prefix));
    return own + (own.empty() || own.ends_with(' ') ? "" : " ") + note.text();
}

std::optional<JobNote> note_in(std::string_view comment) {
    const std::size_t start = comment.find(reason_prefix);
    if (start == std::string_view::npos) return std::nullopt;
    const std::string_view text = comment.substr(start + reason_prefix.size());
    for (std::size_t kind = 0; kind < endings.size(); ++kind) {
        if (const std::size_t end = text.find(endings.at(kind)); end != std::string_view::npos)
            return JobNote{static_cast<JobNote::Kind>(kind), std::string(text.substr(0, end))};
    }
    return std::nullopt;
}

std::string list_of_faults(const std::vector<health::JobFault>& faults) {
    constexpr std::size_t most_listed = 8;
    Strings entries;
    for (auto fault = faults.rbegin(); fault != faults.rend() && entries.size() < most_listed; ++fault) {
        if (!fault->kept_job_off)
            entries.push_back(
                fmt::format("job {} at {}: {}", fault->job, utc_time(fault->time), excerpt(fault->text, 110)));
    }
    return std::string(reason_prefix) + join(entries, " | ");
}

Value fault_in_list(const std::string& list, const std::string& job, UnixTime start) {
    if (!list.starts_with(reason_prefix)) return std::nullopt;
    for (const std::string& entry : split(list.substr(reason_prefix.size()), '|')) {
        const Strings parts = words(entry);
        if (parts.size() > 4 && parts[1] == job && parts[3] >= utc_time(start))
            return join({parts.begin() + 4, parts.end()}, " ");
    }
    return std::nullopt;
}

}  // namespace gpuenv::gate
