#include "profile/bash_hook.hpp"

#include "base/install_tree.hpp"
#include "env/shell_code.hpp"
#include "env/variables.h"
#include "profile/modules/modules.hpp"

namespace gpuenv {
namespace {

constexpr std::string_view wrapper_name = "_gpuenv_module";
constexpr std::string_view site_function_name = "_gpuenv_site_module";

constexpr const char* call_of_wrapper = R"(() { _gpuenv_module "$@"; })";
// The redirections keep GPUENV_UNDO out of a `set -x` trace.
constexpr const char* wrapper = R"sh(() { local _gpuenv_loaded=${LOADEDMODULES-} _gpuenv_status=0
{ if [[ ${GPUENV_CHOSEN_BY-} == default && -n ${GPUENV_PROFILE-} && -x ${GPUENV_COMMAND-} ]]; then
eval "$("$GPUENV_COMMAND" bash-hook before-module -- "$@" 2>&9)"; fi; } 9>&2 2>/dev/null
GPUENV_UNWATCHED=1 _gpuenv_site_module "$@" || _gpuenv_status=$?
{ unset GPUENV_UNWATCHED
if [[ $_gpuenv_loaded != "${LOADEDMODULES-}" && -n ${GPUENV_PROFILE-} && -x ${GPUENV_COMMAND-} ]]; then
eval "$("$GPUENV_COMMAND" bash-hook module -- "$_gpuenv_loaded" "$@" 2>&9)"; fi; } 9>&2 2>/dev/null
return $_gpuenv_status
})sh";

bool is_wrapped(const Environment& environment) {
    return mentions(text_of(environment, function_variable("module")), wrapper_name);
}

/// It may be that of another install tree.
bool has_hook_file(const Environment& environment) {
    return Path(text_of(environment, "BASH_ENV")).filename() == install_tree().bash_hook.filename();
}

}  // namespace

void add_bash_hook(const ActiveProfile& active, Environment& environment) {
    const Value site_function = lookup(environment, function_variable("module"));
    const bool is_needed = !active.module_init.empty() || environment.contains(watched_path_variable) ||
                           environment.contains(unexported_functions_variable);
    if (!is_needed) return;

    environment.emplace(function_variable(wrapper_name), wrapper);
    if (site_function && !is_wrapped(environment)) {
        environment[function_variable(site_function_name)] = *site_function;
        environment[function_variable("module")] = call_of_wrapper;
    }
    const Value next = lookup(environment, "BASH_ENV");
    if (!has_hook_file(environment)) {
        if (!next.value_or("").empty() && !next->ends_with("/init/bash")) return;  // The user's own stays.
        assign(environment, next_hook_variable, next);
    }
    environment["BASH_ENV"] = install_tree().bash_hook;
}

void remove_bash_hook(Environment& environment) {
    if (is_wrapped(environment)) {
        assign(environment, function_variable("module"), lookup(environment, function_variable(site_function_name)));
    }
    if (has_hook_file(environment)) assign(environment, "BASH_ENV", lookup(environment, next_hook_variable));
    environment.erase(function_variable(wrapper_name));
    environment.erase(function_variable(site_function_name));
    environment.erase(next_hook_variable);
    environment.erase(watched_path_variable);
    environment.erase(unexported_functions_variable);
}

void restore_functions(const ActiveProfile& active, Environment& environment) {
    if (environment.contains(function_variable(wrapper_name))) return;  // What is missing, the job has removed.
    const bool is_up_to_date = text_of(environment, "LOADEDMODULES") == active.all_loaded ||
                               modules_lost(active, entries_of(environment, "LOADEDMODULES")).empty();
    for (const auto& [name, change] : active.changes) {
        if (exported_function(name) && change.after && (is_up_to_date || is_module_bookkeeping(name))) {
            environment.emplace(name, *change.after);
        }
    }
}

void forget_removed_functions(ActiveProfile& active, const Environment& environment) {
    active.all_loaded = text_of(environment, "LOADEDMODULES");
    for (auto& [name, change] : active.changes) {
        if (exported_function(name) && !environment.contains(name)) change.after.reset();
    }
}

}  // namespace gpuenv
