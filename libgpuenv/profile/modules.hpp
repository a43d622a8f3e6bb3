#pragma once

#include "base/files.hpp"
#include "env/env_builder.hpp"
#include "env/undo_record.hpp"
#include "profile/shell.hpp"

namespace gpuenv {

/// A profile's `modules`, with ${NAME} expanded.
struct ModuleRequest {
    Path init;
    bool purge = false;
    Strings use;
    Strings load;
};

/// Whether a variable is the module system's own record of its state.
bool is_module_bookkeeping(std::string_view name);

/// The init script of the job's module system, or of one in a usual place. Throws if there is none.
Path find_module_init(const Environment& environment);

/// Runs the site's own `module` function, because modulefiles are programs. All of the modules load, or this throws.
void load_modules(const ModuleRequest& request, Shell& shell, EnvBuilder& builder);

/// The modules that are loaded because of a request: the new ones, and those that it named and the job had already.
Strings modules_brought(const Strings& requested, const Environment& before, const Environment& after);
/// Those of the profile's modules that are not among `loaded`.
Strings modules_lost(const UndoRecord& record, const Strings& loaded);

/// Once a job has run `module` itself, the module system's bookkeeping cannot be put back to what it was. This has
/// the module system unload the profile's modules instead, and drops that bookkeeping from the record.
void unload_modules_if_changed(UndoRecord& record, Shell& shell, Environment& environment);

}  // namespace gpuenv
