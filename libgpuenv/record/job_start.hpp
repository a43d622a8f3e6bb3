#pragma once

#include "launch/step_launch.hpp"

namespace gpuenv {

enum class StepKind { batch_script, array_script, interactive_shell, other };

/// Writes the job's record, unless an earlier step has. Call it on the step's first node. It says nothing, throws
/// nothing, and waits about two seconds at most.
/// `meanwhile` runs while another process writes the record, if one does. It must not throw.
void record_job(const std::string& id, StepKind step, const StepLaunch& launch, const NewProfile& profile,
                const std::function<void()>& meanwhile) noexcept;

}  // namespace gpuenv
