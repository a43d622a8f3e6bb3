#pragma once

#include "health/check_run.hpp"

// An Xid is reported once, and a wrong answer may come only now and then. So such a fault stands until the gate has
// drained the node for it, or until a reset or a reboot has cured it. Nothing here reads or writes anything.

namespace gpuenv::health {

/// What a run has done about its failures.
enum class Settlement {
    none,     ///< It only reports, and must not keep a fault from the gate.
    open,     ///< The gate could not drain the node for them.
    settled,  ///< They have had all the effect that the admin wants.
};

/// Whether other nodes cannot have the same failure from shared software or settings.
bool lies_in_own_hardware(const Result& failure);

/// Makes the run fail for each fault that stands on its GPUs or on the node, and notes in `results` which are cured.
void add_standing_faults(const Logbook& logbook, const Plan& plan, CheckResults& results);

/// Notes the faults that stand after the run, and how far it has judged the kernel log. The run must have been entered.
/// A drain's `reason` leads the admin to one fault, so if there is one, it settles no other.
void enter_standing_faults(const CheckResults& results, Settlement settlement, const std::string& reason,
                           Logbook& logbook);

}  // namespace gpuenv::health
