#pragma once

#include "health/history.hpp"
#include "health/logbook/logbook.hpp"
#include "health/state_files.hpp"

namespace gpuenv::health {

/// `gate.state_dir`, as it was when the checks began.
struct StateDirectory {
    Path path;
    bool answers = false;  ///< If its file system hangs or gives errors, nothing may touch it again.
    bool is_writable = false;
    History history{};
    Logbook logbook{};
    bool has_lost_history = false;  ///< It is damaged, or out of reach.
    bool has_lost_logbook = false;  ///< So is its copy. `logbook` may then be the spare.
    std::string trouble{};          ///< For the result `state`. A file that was set aside earlier counts too.
    LogPlace first_place{};         ///< For a GPU of which the logbook has none.
    StoredLogbook stored{};         ///< What `logbook` was made from.

    /// For a disk that was full before any logbook was stored. A short link needs no block of it.
    void note_first_place(const KernelLog& log) const;
    /// Keeps other gates from the work called `name`, also if the directory cannot be used. Nothing after `timeout`.
    [[nodiscard]] std::optional<Descriptor> lock(const std::string& name, Seconds timeout) const;
};

/// Returns within a few seconds.
StateDirectory open_state_directory(const Path& path, Strings& notices);

/// Adds the result `state` if there is trouble, and takes back each pass that depended on what was lost.
void judge_state(const StateDirectory& state, Report& report);

}  // namespace gpuenv::health
