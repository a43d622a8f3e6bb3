#pragma once

#include <optional>

#include "health/logbook/logbook.hpp"

// What the gate tells a job, in a form that `gpuenv explain` reads back from the job's comment.

namespace gpuenv::gate {

struct JobNote {
    enum class Kind {
        kept_off,     ///< The prolog failed.
        still_runs,   ///< The job has a faulty GPU now.
        ended,        ///< It had one.
        requeued,     ///< The same, and it runs again.
        memory_held,  ///< By something other than the job, as it starts.
    };

    Kind kind;
    std::string finding;  ///< "n1: GPU 0 (GPU-3f9a61c0) ecc: 2 errors"

    [[nodiscard]] std::string text() const;
};

/// What the owner wrote, and then the note in place of any earlier one.
std::string with_note(const std::string& comment, const JobNote& note);
std::optional<JobNote> note_in(std::string_view comment);

/// "gpuenv: job 7 at 2026-03-01T14:05:09Z: GPU 0 ... | job 5 at ...", for the last few jobs that ran with a fault.
std::string list_of_faults(const std::vector<health::JobFault>& faults);
/// The fault that such a list has for the job, unless it is from before `start`, since job ids come round again.
Value fault_in_list(const std::string& list, const std::string& job, UnixTime start);

}  // namespace gpuenv::gate
