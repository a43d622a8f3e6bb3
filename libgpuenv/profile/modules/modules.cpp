#include "profile/modules/modules.hpp"

#include <array>

#include "base/error.hpp"
#include "env/environment.hpp"
#include "profile/modules/other_trees.hpp"
#include "profile/scripts/read_only.hpp"

namespace gpuenv {
namespace {

// The arguments are the init script, then pairs of a verb and its operand.
constexpr std::string_view module_script = R"sh(
gpuenv_had=${MODULEPATH-}
. "${gpuenv_arguments[0]}"
# A site's script may skip its work when it sees its own variables, though the function was lost on the way here.
if ! declare -F module >/dev/null && [ -r "${MODULESHOME-}/init/bash" ]; then . "$MODULESHOME/init/bash"; fi
gpuenv_load=() gpuenv_unload=() gpuenv_words=()
for ((gpuenv_i = 1; gpuenv_i < ${#gpuenv_arguments[@]}; gpuenv_i += 2)); do
    declare -F module >/dev/null || { echo "${gpuenv_arguments[0]} defines no module function"; exit 1; }
    gpuenv_operand=${gpuenv_arguments[gpuenv_i + 1]}
    case ${gpuenv_arguments[gpuenv_i]} in
        keep) [[ -z $gpuenv_had || :${MODULEPATH-}: == *:"$gpuenv_had":* ]] || { export GPUENV_PATH_REPLACED=1; break; } ;;
        # Environment Modules calls it a failure that a sticky module stays.
        purge) module purge >/dev/null 2>&1 || : ;;
        use) module use "$gpuenv_operand" || exit ;;
        tree) [[ :${MODULEPATH-}: == *:"$gpuenv_operand":* ]] || export MODULEPATH=${MODULEPATH:+$MODULEPATH:}$gpuenv_operand ;;
        set) export "$gpuenv_operand" ;;
        swap)
            IFS=: read -r _ gpuenv_own gpuenv_other <<<"$gpuenv_operand"
            gpuenv_list=:${MODULEPATH-}:
            gpuenv_list=${gpuenv_list//:"$gpuenv_own":/:"$gpuenv_other":}
            MODULEPATH=${gpuenv_list:1:-1} ;;
        load) gpuenv_load+=("$gpuenv_operand") ;;
        unload) gpuenv_unload+=("$gpuenv_operand") ;;
        word) gpuenv_words+=("$gpuenv_operand") ;;
    esac
done
if ((${#gpuenv_words[@]})); then module "${gpuenv_words[@]}" || export GPUENV_FAILED=1; fi
if ((${#gpuenv_unload[@]})); then module unload "${gpuenv_unload[@]}" || :; fi
# Environment Modules skips a module that is loaded, but the functions that it defined were left in the login shell.
gpuenv_again=()
for gpuenv_operand in "${gpuenv_load[@]}"; do
    [[ -n ${LMOD_CMD-} || :${LOADEDMODULES-}: != *:"$gpuenv_operand"[:/]* ]] || gpuenv_again+=("$gpuenv_operand")
done
if ((${#gpuenv_again[@]})); then
    eval "$({ module unload --force "${gpuenv_again[@]}"; module load "${gpuenv_again[@]}"; } >/dev/null 2>&1; declare -f)"
fi
if ((${#gpuenv_load[@]})); then module load "${gpuenv_load[@]}" || exit; fi
# A modulefile can decline to load without an error. Asking costs as much as loading, so only in doubt.
for gpuenv_operand in "${gpuenv_load[@]}"; do
    case $gpuenv_operand in [-+~@]* | *=*) continue ;; esac
    case :${LOADEDMODULES-}: in *:"$gpuenv_operand"[:/.]*) continue ;; esac
    module is-loaded "$gpuenv_operand" || { echo "$gpuenv_operand is not loaded after module load"; exit 1; }
done
)sh";

void add_steps(const char* verb, const Strings& operands, Strings& arguments) {
    for (const std::string& operand : operands) arguments.insert(arguments.end(), {verb, operand});
}

void add_steps_to(const OtherTree& tree, Strings& arguments) {
    for (const auto& [name, value] : tree.variables) add_steps("set", {fmt::format("{}={}", name, value)}, arguments);
    for (const TextMap* twins : {&tree.directories, &tree.opened}) {
        for (const auto& [own, other] : *twins) add_steps("swap", {fmt::format(":{}:{}", own, other)}, arguments);
    }
}

std::string describe(const ModuleRequest& request) {
    if (!request.load.empty()) return fmt::format("`module load {}`", join(request.load, " "));
    if (!request.unload.empty()) return fmt::format("`module unload {}`", excerpt(join(request.unload, " "), 200));
    return "running " + request.init.native();
}

/// In a hierarchy, one name stands for a different file under each compiler.
TextMap module_files(const Environment& environment) {
    const Strings modules = loaded_modules(environment);
    Strings files = entries_of(environment, "_LMFILES_");
    files.resize(modules.size());
    TextMap by_module;
    for (std::size_t i = 0; i < modules.size(); ++i) by_module[modules[i]] = files[i];
    return by_module;
}

/// What the profile's modules displaced must not come back as bare paths, which no `module` command could remove.
void forget_removals(ActiveProfile& active) {
    std::erase_if(active.changes, [](const auto& entry) { return !entry.second.after; });
    for (auto& [name, change] : active.changes) {
        if (!is_search_path(name)) continue;
        const Strings after = entries_of(change.after);
        Strings kept = entries_of(change.before);
        std::erase_if(kept, [&](const std::string& entry) { return !contains(after, entry); });
        change.before = list_of(kept);
    }
}

/// A failed load does not show which directories its first modules added. One at a time, the script guard sees them,
/// and notes a module that is missing only because it is the user's.
void load_first_apart(ModuleRequest request, Shell& shell, const Environment& environment) {
    const ModuleRequest rest{.init = request.init, .load = {request.load.begin() + 1, request.load.end()}};
    request.load.resize(1);
    if (const auto first = try_modules(request, shell, environment)) try_modules(rest, shell, first->environment);
}

/// With `keeps_path`, it stops after an init script that has dropped or moved directories of MODULEPATH.
ModuleResult run_request(const ModuleRequest& request, bool keeps_path, Shell& shell, const Environment& environment) {
    Strings arguments{request.init};
    if (keeps_path) add_steps("keep", {""}, arguments);
    if (request.purge) add_steps("purge", {""}, arguments);
    add_steps("tree", request.tree, arguments);
    if (const OtherTree* tree = AsIfInTree::current()) add_steps_to(*tree, arguments);
    // Each `module use` goes to the front, and the first one listed should win.
    add_steps("use", {request.use.rbegin(), request.use.rend()}, arguments);
    add_steps("unload", {request.unload.rbegin(), request.unload.rend()}, arguments);
    add_steps("load", request.load, arguments);
    try {
        const ShellEffects effects = shell.effects_of(module_script, arguments, environment, describe(request));
        return {patched(environment, effects.patch), effects.notices};
    } catch (const ScriptFailed& error) {
        if (ReadOnly::current() != nullptr && request.load.size() > 1) load_first_apart(request, shell, environment);
        if (!request.use.empty() || environment.contains("MODULEPATH")) throw;
        // The module system's own directory is no tree of the site's.
        const Path own = request.init.parent_path().parent_path() / "modulefiles";
        const bool has_tree = has_any(request.tree, [&](const Path& directory) { return !same_file(directory, own); });
        const std::string hint = !has_tree ? "This job has no MODULEPATH, so the admin may need to set modules.use"
                                           : "This node's module tree is " + excerpt(join(request.tree, ":"), 300);
        throw ScriptFailed(fmt::format("{}. {}", error.what(), hint), error.said());
    }
}

/// `after` comes from an init script that sets MODULEPATH up anew, as if every shell were a new login. The job keeps
/// its directories in their order, and the builds that it has loaded.
Environment with_module_path_back(const Environment& job, const Environment& after, const ModuleRequest& request) {
    const Strings own = entries_of(job, "MODULEPATH");
    Strings directories = except(entries_of(after, "MODULEPATH"), own);
    Environment kept = after;
    // Lmod may have reloaded the job's modules without a trace, and its `reset` goes back to the login node's tree.
    if (!loaded_modules(job).empty() || !except(request.tree, entries_of(after, "MODULEPATH")).empty()) {
        kept = job;
        const std::string script = read_if_possible(request.init);
        for (const auto& [name, value] : after) {
            const bool is_state = name.starts_with('_') || name == "LOADEDMODULES" || is_search_path(name);
            if (!is_state && (!job.contains(name) || mentions(script, name + "="))) kept[name] = value;
        }
        if (!request.tree.empty()) directories = except(directories, except(directories, request.tree));
    }
    directories.insert(directories.end(), own.begin(), own.end());
    assign(kept, "MODULEPATH", list_of(directories));
    return kept;
}

ShellEffects effects_of_command(const Path& init, const Strings& arguments, Shell& shell,
                                const Environment& environment) {
    Strings words{init};
    add_steps("word", arguments, words);
    return shell.effects_of(module_script, words, environment,
                            fmt::format("`module {}`", excerpt(join(arguments, " "), 200)));
}

}  // namespace

Strings loaded_modules(const Environment& environment) {
    return words(text_of(environment, "LOADEDMODULES"), ":");
}

bool is_meant_by(const std::string& module, const std::string& name) {
    return (module + "/").starts_with(name + "/");
}

std::string module_stem(const std::string& module) {
    return module.substr(0, module.find('/'));
}

bool has_modules(const Environment& environment, const Strings& modules, const Environment& reference) {
    const TextMap files = module_files(environment);
    const TextMap wanted = module_files(reference);
    return !has_any(modules,
                    [&](const std::string& module) { return lookup(files, module) != lookup(wanted, module); });
}

bool is_module_bookkeeping(std::string_view name) {
    constexpr std::array prefixes{"LOADEDMODULES",
                                  "_LMFILES_",
                                  "_ModuleTable",
                                  "MODULE",
                                  "__MODULES_",
                                  "LMOD_",
                                  "__LMOD_",
                                  "BASH_FUNC_module",
                                  "BASH_FUNC__module",
                                  "BASH_FUNC_ml%%",
                                  "BASH_FUNC_clearMT",
                                  "BASH_FUNC_clearLmod",
                                  "BASH_FUNC_xSetTitleLmod"};
    return name.ends_with("_modshare") || starts_with_any(name, prefixes);
}

Path find_module_init(const Environment& environment) {
    const Strings homes{text_of(environment, "MODULESHOME"), "/usr/share/lmod/lmod", "/opt/apps/lmod/lmod",
                        "/usr/share/modules", "/usr/share/Modules"};
    for (const Path home : homes) {
        if (home.is_absolute() && is_file(home / "init/bash")) return home / "init/bash";
    }
    fail("neither Lmod nor Environment Modules was found; ask the admin to set modules.init");
}

Path running_module_init(const Environment& environment, const Path& otherwise) {
    const Path init = Path(text_of(environment, "MODULESHOME")) / "init/bash";
    return init.is_absolute() && is_file(init) ? init : otherwise;
}

ModuleResult load_modules(const ModuleRequest& request, Shell& shell, const Environment& environment) {
    if (!is_file(request.init)) {
        fail("the module init script {} is missing; ask the admin to check modules.init", request.init.native());
    }
    ModuleResult result = run_request(request, true, shell, environment);
    if (result.environment.erase("GPUENV_PATH_REPLACED") == 0) return result;
    ModuleRequest rest = request;
    rest.init = running_module_init(result.environment, request.init);
    return run_request(rest, false, shell, with_module_path_back(environment, result.environment, request));
}

std::optional<ModuleResult> try_modules(const ModuleRequest& request, Shell& shell,
                                        const Environment& environment) try {
    return load_modules(request, shell, environment);
} catch (const ScriptFailed&) {
    return std::nullopt;
}

Environment run_module_command(const Path& init, const Strings& arguments, Shell& shell,
                               const Environment& environment) {
    const ShellEffects effects = effects_of_command(init, arguments, shell, environment);
    if (effects.patch.contains("GPUENV_FAILED")) throw ScriptFailed("`module` failed", effects.output);
    return patched(environment, effects.patch);
}

CommandResult try_module_command(const Path& init, const Strings& arguments, Shell& shell,
                                 const Environment& environment) try {
    Patch patch = effects_of_command(init, arguments, shell, environment).patch;
    const bool succeeded = patch.erase("GPUENV_FAILED") == 0;
    return {patched(environment, patch), succeeded};
} catch (const ScriptFailed&) {
    return {environment, false};
}

Strings modules_brought(const Strings& requested, const Environment& before, const Environment& after) {
    const Strings had = entries_of(before, "LOADEDMODULES");
    Strings modules = entries_of(after, "LOADEDMODULES");
    std::erase_if(modules, [&](const std::string& module) {
        return contains(had, module) &&
               !has_any(requested, [&](const std::string& name) { return is_meant_by(module, name); });
    });
    return modules;
}

Strings modules_lost(const ActiveProfile& active, const Strings& loaded) {
    return except(active.modules, loaded);
}

void unload_modules_if_changed(ActiveProfile& active, Shell& shell, Environment& environment) {
    const auto change = active.changes.find("LOADEDMODULES");
    if (change == active.changes.end() || lookup(environment, "LOADEDMODULES") == change->second.after) return;

    const Strings before = entries_of(change->second.before);
    const Strings after = entries_of(change->second.after);
    Strings ours = entries_of(environment, "LOADEDMODULES");
    std::erase_if(ours, [&](const std::string& name) { return contains(before, name) || !contains(after, name); });
    if (!ours.empty() && is_file(active.module_init))
        environment = load_modules({.init = active.module_init, .unload = ours}, shell, environment).environment;
    if (!except(before, after).empty()) forget_removals(active);
    std::erase_if(active.changes, [](const auto& entry) { return is_module_bookkeeping(entry.first); });
}

}  // namespace gpuenv
