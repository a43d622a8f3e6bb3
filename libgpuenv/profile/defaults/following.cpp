#include "profile/defaults/following.hpp"

#include <fmt/format.h>

#include "env/active_profile.hpp"
#include "env/flags.hpp"
#include "env/search_paths.hpp"
#include "env/undo.hpp"
#include "env/variables.h"
#include "profile/defaults/giving_up.hpp"
#include "profile/modules/modules.hpp"
#include "profile/python/python_env.hpp"
#include "profile/toolchain/toolchain.hpp"

namespace gpuenv {
namespace {

constexpr const char* no_toolkit = "none";

/// The toolkit of the first nvcc on PATH, if the script has put that there and it is whole.
std::optional<Toolkit> toolkit_put_first(const ActiveProfile& active, const Environment& environment) {
    const auto nvcc = find_program("nvcc", environment);
    // By directory, since conda's environments share their files.
    const auto is_profiles = [&](const Path& own) {
        return own.filename() == "nvcc" && same_file(own.parent_path(), nvcc->parent_path());
    };
    if (!nvcc || !nvcc->is_absolute() || has_any(active.programs, is_profiles)) return std::nullopt;
    auto toolkit = find_toolkit(tidy(*nvcc));
    // A wrapper may run any toolkit.
    return toolkit && toolkit->headers && same_file(toolkit->nvcc(), *nvcc) ? toolkit : std::nullopt;
}

/// Whether a `module` command has taken away the module that brought the profile's toolkit.
bool is_unloaded(const ActiveProfile& active, const Environment& bare) {
    if (text_of(bare, "LOADEDMODULES") == active.first_loaded) return false;
    const Path nvcc = Path(active.toolkit) / "bin/nvcc";
    // A module that put no nvcc on PATH has shown itself only in CUDA_HOME.
    if (!active.bare_home.empty() && !same_file(active.bare_nvcc, nvcc)) return !bare.contains("CUDA_HOME");
    return !active.bare_nvcc.empty() && !has_any(program_directories(bare), [&](const Path& directory) {
        return same_file(directory / "nvcc", active.bare_nvcc);
    });
}

/// The variables that name a toolkit, and that the script or its modules have set.
Environment set_by_script(const ActiveProfile& active, const Environment& environment) {
    Environment given;
    for (const char* name : toolkit_variables) {
        const Value value = lookup(environment, name);
        const auto change = active.changes.find(name);
        if (value && contains(active.set_by_script, name)) given[name] = *value;
        if (!value || (change != active.changes.end() && value == change->second.after)) continue;
        if (!same_file(*value, active.toolkit) && !same_file(*value, Path(active.toolkit) / "bin/nvcc"))
            given[name] = *value;
    }
    const std::string flags = text_of(environment, "XLA_FLAGS");
    if (!same_file(flag_value(flags, xla_toolkit_flag).value_or(""), active.toolkit)) given["XLA_FLAGS"] = flags;
    return given;
}

/// `bare` is `environment` without `active.toolkit_changes`.
std::optional<Toolkit> toolkit_now(const ActiveProfile& active, const Environment& environment,
                                   const Environment& bare) {
    if (auto toolkit = toolkit_put_first(active, environment)) return toolkit;
    // A default's nvcc must not be mixed with the script's own CUDA_HOME.
    const Value home =
        is_under_default(environment) ? lookup(set_by_script(active, environment), "CUDA_HOME") : Value();
    if (auto toolkit = home ? find_toolkit(tidy(*home)) : std::nullopt; toolkit && toolkit->headers) return toolkit;
    if (const Strings added = except(loaded_modules(bare), split(active.first_loaded, ':')); !added.empty()) {
        const bool may_be_modules =
            names_toolkit(added) || text_of(bare, "CUDA_HOME") != active.bare_home || is_unloaded(active, bare);
        auto toolkit = may_be_modules ? toolkit_since(active.bare_home, active.bare_nvcc, bare) : std::nullopt;
        if (toolkit) return toolkit;
    }
    return is_unloaded(active, bare) ? std::nullopt : find_toolkit(active.toolkit);
}

bool has_other_gcc(const ActiveProfile& active, const Environment& environment) {
    const auto gcc = find_program("gcc", environment);
    return gcc && !same_file(*gcc, active.gcc) && !is_system_program_directory(gcc->parent_path());
}

bool has_other_python(const ActiveProfile& active, const Environment& environment) {
    const Path first = active_python(environment).value_or("").parent_path();
    return has_any(active.programs, [&](const Path& own) {
        return own.filename() == "python" && !same_file(own.parent_path(), first) &&
               !is_system_program_directory(first);
    });
}

/// `environment` without the parts of a default that have given way, as `active` has them.
Environment after_giving_way(const ActiveProfile& active, const std::optional<Toolkit>& toolkit,
                             Environment environment) {
    const Changes changes = not_set_by_script(active, active.changes);
    if (contains(active.given_way, "python")) environment = without_python(changes, environment);
    if (has_other_toolkit(active) || (!toolkit && contains(active.left_out, toolkit_key)))
        return with_toolchain_of(toolkit, changes, active.toolkit, environment);
    if (!contains(active.given_way, "host_compiler")) return environment;
    return without_compiler(changes, find_program("gcc", environment), toolkit, environment);
}

}  // namespace

void prepare_to_follow(ActiveProfile& active, Environment& environment) {
    active.all_loaded = active.first_loaded = text_of(environment, "LOADEDMODULES");
    const bool may_give_way =
        active.changes.contains("CC") || active.changes.contains("VIRTUAL_ENV") || !active.modules.empty();
    if (active.toolkit.empty() && !(may_give_way && is_under_default(environment))) return;
    const Environment bare = undo(active.toolkit_changes, environment);
    active.bare_nvcc = nvcc_outside_python(bare);
    active.bare_home = text_of(bare, "CUDA_HOME");
    active.gcc = find_program("gcc", environment).value_or("");
    note_watched(environment);
}

void note_watched(Environment& environment) {
    environment[watched_path_variable] = text_of(environment, "CUDA_HOME") + ":" + text_of(environment, "PATH");
}

void follow_script(ActiveProfile& active, Environment& environment) {
    if (environment.erase(watched_path_variable) == 0) return;  // Or a wrapper that is asked would come back here.
    const Environment plain = undo(not_set_by_script(active, active.followed_changes), environment);
    const Environment bare = undo(not_set_by_script(active, active.toolkit_changes), plain);
    const auto toolkit = active.toolkit.empty() ? std::nullopt : toolkit_now(active, plain, bare);
    const bool is_own = active.toolkit.empty() || (toolkit && same_file(toolkit->root, active.toolkit));
    const std::string followed = is_own ? "" : toolkit.value_or(Toolkit{no_toolkit, {}, {}}).root.native();
    Strings given_way;
    if (is_under_default(plain) && active.changes.contains("CC") && has_other_gcc(active, plain))
        given_way.emplace_back("host_compiler");
    if (is_under_default(plain) && has_other_python(active, plain)) given_way.emplace_back("python");

    if (followed != active.followed || given_way != active.given_way) {
        active.followed = followed;
        active.given_way = given_way;
        const Environment& start = !is_own && is_unloaded(active, bare) ? bare : plain;
        EnvBuilder builder(is_under_default(plain) ? after_giving_way(active, toolkit, start) : start);
        if (toolkit) point_at_toolkit(*toolkit, set_by_script(active, plain), builder);
        environment = builder.now();
        active.followed_changes = is_own && given_way.empty() ? Changes() : changes_between(plain, environment);
        write_active_profile(active, environment);
    }
    note_watched(environment);
}

void stop_following(ActiveProfile& active, Environment& environment) {
    environment = undo(not_set_by_script(active, active.followed_changes), environment);
    active.followed_changes.clear();
    active.followed.clear();
    active.given_way.clear();
}

bool has_other_toolkit(const ActiveProfile& active) {
    return !active.followed.empty() && active.followed != no_toolkit;
}

Strings parts_left_out(const ActiveProfile& active) {
    Strings parts = active.left_out;
    if (has_other_toolkit(active)) parts.emplace_back(toolkit_key);
    parts.insert(parts.end(), active.given_way.begin(), active.given_way.end());
    Strings once;
    for (const std::string& part : parts) {
        const bool is_said = contains(once, part) || (part == toolkit_key && names_toolkit(except(parts, {part})));
        if (!is_said) once.push_back(part);
    }
    return once;
}

Value purge_notice(const ActiveProfile& active, const std::string& verb, const std::string& loaded_before,
                   const Environment& environment) {
    const Strings loaded = loaded_modules(environment);
    Strings lost = modules_lost(active, loaded);
    std::erase_if(lost, [&](const std::string& module) {
        return !contains(split(loaded_before, ':'), module) ||
               has_any(loaded, [&](const std::string& other) { return module_stem(other) == module_stem(module); });
    });
    // A script that has gone on to load modules of its own has no use for a default's.
    const bool has_own_stack = is_under_default(environment) && !except(loaded, split(loaded_before, ':')).empty();
    const bool has_toolkit_again = is_under_default(environment) && !active.toolkit.empty() &&
                                   active.followed != no_toolkit && names_toolkit(except(active.modules, lost));
    if (lost.empty() || has_other_toolkit(active) || has_own_stack || has_toolkit_again) return std::nullopt;
    return fmt::format(
        R"sh(`module {}` unloaded the modules of profile "{}" ({}); to get them back, run: eval "$(gpuenv env)")sh",
        verb, active.profile, excerpt(join(lost, " "), 200));
}

}  // namespace gpuenv
