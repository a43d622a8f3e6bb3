#pragma once

#include "launch/step_launch.hpp"
#include "record/step_memory.hpp"

namespace gpuenv {

enum class StepKind { batch_script, array_script, interactive_shell, first_srun, later_srun };

/// What a step that has just got or kept its profile leaves on the node. Nothing if the job has no record. It reads no
/// file of the user's.
std::optional<StepDraft> draft_for(const std::string& job, StepKind step, const StepLaunch& launch,
                                   const StepActivation& activation);

/// The record of a job that started with this step, without the details.
JobRecord first_record(const StepDraft& draft, std::int64_t time);

}  // namespace gpuenv
