#include "profile/modules/module_conflicts.hpp"

#include "profile/defaults/giving_up.hpp"
#include "profile/toolchain/toolchain.hpp"

namespace gpuenv {
namespace {

/// Tries to do without all of `spare`, and then without each half.
void drop_spare(const Strings& spare, const std::function<bool(const Strings&)>& is_enough, Strings& needed) {
    if (const Strings fewer = except(needed, spare); !fewer.empty() && is_enough(fewer)) {
        needed = fewer;
    } else if (spare.size() > 1) {
        const auto middle = spare.begin() + static_cast<std::ptrdiff_t>(spare.size() / 2);
        drop_spare({spare.begin(), middle}, is_enough, needed);
        drop_spare({middle, spare.end()}, is_enough, needed);
    }
}

bool still_loads(const Path& init, const Strings& modules, Shell& shell, const Environment& environment) {
    const auto again = try_modules({.init = running_module_init(environment, init), .load = modules, .unload = modules},
                                   shell, environment);
    return again && has_modules(again->environment, loaded_modules(environment), environment);
}

/// A chosen module that does not load again even without the default proves nothing.
bool breaks_chosen(const Path& init, const Environment& loaded, const JobModules& job, Shell& shell) {
    return job.tests_chosen && !still_loads(init, job.chosen, shell, loaded) &&
           still_loads(init, job.chosen, shell, job.environment);
}

FittedModules load_one_by_one(const ModuleRequest& request, bool gives_up_toolkit, JobModules job, Shell& shell) {
    ModuleRequest step = request;
    step.load.clear();
    FittedModules fitted{load_modules(step, shell, job.environment), {}, gives_up_toolkit};
    if (!has_modules(fitted.result.environment, job.chosen, job.environment)) {  // The site's script purges.
        step.init = running_module_init(job.environment, request.init);
        fitted.result = load_modules(step, shell, job.environment);
    }
    const Path init = running_module_init(fitted.result.environment, request.init);
    for (const std::string& module : request.load) {
        job.environment = fitted.result.environment;
        if (contains(job.chosen, module)) continue;
        const bool is_skipped = gives_up_toolkit && brings_toolchain(module, {}, {});  // Its name tells.
        const auto loaded = is_skipped ? std::nullopt : load_beside({.init = init, .load = {module}}, job, shell);
        if (!loaded || (gives_up_toolkit && brings_toolchain(module, job.environment, loaded->environment))) {
            fitted.left_out.push_back(module);
            continue;
        }
        fitted.result.environment = loaded->environment;
        fitted.result.notices.insert(fitted.result.notices.end(), loaded->notices.begin(), loaded->notices.end());
    }
    return fitted;
}

}  // namespace

Strings fewest_of(const Strings& items, const std::function<bool(const Strings&)>& is_enough) {
    Strings needed = items;
    drop_spare(items, is_enough, needed);
    return needed;
}

ModuleResult load_displacing(const ModuleRequest& request, const Strings& movable, Shell& shell,
                             const Environment& environment) try {
    return load_modules(request, shell, environment);
} catch (const ScriptFailed&) {
    ModuleRequest with_room = request;
    std::optional<ModuleResult> last_good;
    const auto is_enough = [&](const Strings& unload) {
        with_room.unload = unload;
        auto loaded = try_modules(with_room, shell, environment);
        if (loaded) last_good = loaded;
        return loaded.has_value();
    };
    Strings other_versions = movable;
    std::erase_if(other_versions, [&](const std::string& module) {
        return !has_any(request.load, [&](auto& wanted) { return module_stem(wanted) == module_stem(module); });
    });
    for (const Strings& unload : {other_versions, movable}) {
        if (unload.empty() || request.purge || !is_enough(unload)) continue;
        fewest_of(unload, is_enough);
        return *last_good;
    }
    throw;
}

std::optional<ModuleResult> load_beside(const ModuleRequest& request, const JobModules& job, Shell& shell) try {
    ModuleResult loaded = load_displacing(request, job.movable, shell, job.environment);
    if (!has_modules(loaded.environment, job.chosen, job.environment)) return std::nullopt;
    return breaks_chosen(request.init, loaded.environment, job, shell) ? std::nullopt : std::optional(loaded);
} catch (const ScriptFailed&) {
    return std::nullopt;
}

FittedModules load_fitting(const ModuleRequest& request, const Path& toolkit, bool gives_up_toolkit,
                           const JobModules& job, Shell& shell) {
    const auto load = [&](bool gives_up) {
        // The test is slow and seldom fails, so it is first made once for all modules.
        JobModules untested = job;
        untested.tests_chosen = false;
        const FittedModules all = load_one_by_one(request, gives_up, untested, shell);
        return breaks_chosen(request.init, all.result.environment, job, shell)
                   ? load_one_by_one(request, gives_up, job, shell)
                   : all;
    };
    FittedModules fitted = load(gives_up_toolkit);
    if (gives_up_toolkit || toolkit.empty()) return fitted;
    const auto brought =
        toolkit_from_modules(except(request.load, fitted.left_out), job.environment, fitted.result.environment);
    return brought && same_file(brought->root, toolkit) ? fitted : load(true);
}

}  // namespace gpuenv
