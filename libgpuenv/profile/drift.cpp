#include "profile/drift.hpp"

#include <fmt/format.h>

#include <array>

#include "env/active_profile.hpp"
#include "env/environment.hpp"
#include "env/search_paths.hpp"
#include "env/undo.hpp"
#include "env/variables.h"
#include "profile/defaults/following.hpp"
#include "profile/defaults/giving_up.hpp"
#include "profile/modules/modules.hpp"
#include "profile/python/python_env.hpp"
#include "profile/toolchain/toolchain.hpp"

namespace gpuenv {
namespace {

/// A shell drops or resets these as it starts, and the last changes with the modules.
const std::array shells_own_variables{"PS1",    "PS2",    "PS4",      "IFS",
                                      "OPTIND", "OPTERR", "BASH_ENV", unexported_functions_variable};

/// What the profile added to a list, and the job has since lost.
Strings lost_items(const std::string& name, const Change& change, const Value& current) {
    const auto items = [&](const Value& list) {
        return is_flag_list(name) ? words(list.value_or("")) : entries_of(list);
    };
    const Strings added = except(items(change.after), items(change.before));
    return except(added, items(current));
}

Value variable_drift(const std::string& name, const Change& change, const Value& current) {
    if (current == change.after) return std::nullopt;
    if (is_flag_list(name) || is_search_path(name)) {
        const Strings lost = lost_items(name, change, current);
        return lost.empty() ? Value() : fmt::format("{} no longer contains {}", name, join(lost, ", "));
    }
    const auto shown = [](const Value& value) { return value ? quote(*value) : "unset"; };
    return fmt::format("{} is {}, not {}", name, shown(current), shown(change.after));
}

/// A default, less what has given way to the script's choices. That is no loss.
ActiveProfile without_given_way(ActiveProfile active, const Environment& environment) {
    const bool lost_toolkit = has_other_toolkit(active) || contains(active.left_out, toolkit_key);
    const Value python = chosen_python_directory(environment);
    std::erase_if(active.programs, [&](const Path& program) {
        if (program.filename() == "nvcc") return lost_toolkit;
        if (python && active.changes.contains("PATH")) {  // Activating one environment takes the other off PATH.
            Value& path = active.changes.at("PATH").after;
            path = list_of(except(entries_of(path), {program.parent_path()}));
        }
        return python.has_value();
    });
    std::erase_if(active.changes, [&](const auto& entry) {
        const std::string& name = entry.first;
        if (lost_toolkit && (contains(toolkit_variables, name) || active.toolkit_changes.contains(name))) return true;
        const bool is_replaced = environment.contains(name) || (python && name == "VIRTUAL_ENV");
        return is_replaced && !is_search_path(name) && !is_flag_list(name) && !contains(active.settings, name);
    });
    return active;
}

}  // namespace

std::vector<Drift> find_drift(const ActiveProfile& applied, const Environment& job) {
    const bool is_default = is_under_default(job);
    const Environment environment = is_default ? undo(applied.followed_changes, job) : job;
    const ActiveProfile active = is_default ? without_given_way(applied, environment) : applied;
    std::vector<Drift> drift;
    for (const Path program : active.programs) {
        const std::string name = program.filename();
        const auto found = find_program(name, environment);
        // Directories are compared, since every venv's python is a link to the same file.
        if (found && same_file(found->parent_path(), program.parent_path())) continue;
        drift.push_back({name, fmt::format("{} is {}, not {}", name, found.value_or("missing from PATH").native(),
                                           program.native())});
    }
    for (const std::string& module : modules_lost(active, entries_of(environment, "LOADEDMODULES"))) {
        drift.push_back({module, fmt::format("module {} is no longer loaded", module)});
    }
    for (const auto& [name, change] : active.changes) {
        const Value current = lookup(environment, name);
        if (contains(shells_own_variables, name)) continue;
        // A conda module is loaded so that the job can activate an environment. Leaving a profile's own Python
        // shows above, as a change of program.
        if (name.starts_with("CONDA_") || name.starts_with("_CONDA_") || name.starts_with("_CE_")) continue;
        // Exported functions are lost in any shell but bash, through no fault of the job.
        if (is_module_bookkeeping(name) || !is_identifier(name) || contains(active.overridable, name)) continue;
        if (const Value message = variable_drift(name, change, current)) drift.push_back({name, *message});
    }
    return drift;
}

std::vector<Drift> explain_drift(const ActiveProfile& active, const Environment& environment) {
    std::vector<Drift> drift = find_drift(active, environment);
    // Without drift, the variables are as the profile meant them to be, or are the user's own.
    if (const auto clash = drift.empty() ? std::nullopt : find_toolchain_clash(environment)) {
        drift.push_back(
            {"toolchain", fmt::format("{}; to use only the environment's, run: {}", clash->message, clash->fix)});
    }
    return drift;
}

}  // namespace gpuenv
