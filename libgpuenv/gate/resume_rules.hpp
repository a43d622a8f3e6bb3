#pragma once

#include "health/logbook/logbook.hpp"

namespace gpuenv::gate {

// Which drains gpuenv may undo. Nothing here reads or writes anything.

/// The drain that Slurm's `reason` is about. Null if there is none, or if someone has added a note to the reason.
const health::Drain* drain_in_logbook(std::string_view reason, const health::Logbook& logbook);

/// As `Report::describe` writes it: perhaps a subject, then a check's id and a colon. An admin's "gpuenv: upgrade" does
/// not have that form.
bool has_gates_form(std::string_view reason);

/// Whether the gate drained the node. The logbook may lack the drain, if its disk was full or the node has none. Then
/// the reason must have the gate's form.
bool is_gates_drain(std::string_view reason, const health::Logbook& logbook);

enum class AutoResume {
    allowed,
    lasting_fault,  ///< Such as a wrong answer, which may come only now and then.
    repeat_offender,
    needs_reboot,  ///< An Xid is reported once, so a passing check does not show that the GPU was reset.
    tried_recently,
};

AutoResume judge_auto_resume(const health::Drain& drain, const health::Logbook& logbook, const std::string& boot,
                             UnixTime now);

}  // namespace gpuenv::gate
