#pragma once

#include "env/undo_record.hpp"

namespace gpuenv {

// What keeps a profile true after the job has run `module` itself.

/// Notes in the record what `follow_toolkit` goes by. `environment` has the whole profile.
void prepare_to_follow(const Environment& environment, UndoRecord& record);

/// Points CUDA_HOME and its like at the toolkit that the job's modules give now, or takes them away if there is none.
/// What the job or a module has set itself stays.
void follow_toolkit(UndoRecord& record, Environment& environment);

/// What to tell the user after `module ARGUMENTS`, if that purged the profile's modules.
Value purge_notice(const UndoRecord& record, const Strings& arguments, const std::string& loaded_before,
                   const Environment& environment);

}  // namespace gpuenv
