#include "profile/runtime_links.hpp"

#include "base/install_tree.hpp"
#include "env/active_profile.hpp"
#include "env/search_paths.hpp"
#include "profile/preload.hpp"

namespace gpuenv {

bool is_runtime(const Path& program) {
    return contains(runtime_names, program.filename().native());
}

void stand_ahead_of_runtimes(EnvBuilder& builder) {
    for (const std::string_view name : runtime_names) {
        const auto runtime = find_program(name, builder.now());
        if (!runtime) continue;
        Strings list = builder.entries("PATH");
        const auto place = std::find_if(
            list.begin(), list.end(), [&](const std::string& entry) { return tidy(entry) == runtime->parent_path(); });
        list.insert(place, installed_runtime_link(name).parent_path());
        builder.set("PATH", list_of(list));
    }
}

std::optional<Path> runtime_behind_link(std::string_view name, const Environment& environment) {
    Strings directories = program_directories(environment);
    // By its name, since the link may be that of another install tree.
    std::erase_if(directories, [&](const Path& directory) {
        return resolved(directory / name).filename() == install_tree().command.filename();
    });
    return find_program(name, {{"PATH", join(directories, ":")}});
}

Environment watching_for_runtime(const Environment& job) {
    if (!has_active_profile(job)) return job;
    EnvBuilder builder(job);
    add_to_preload(install_tree().preload, builder);
    return builder.now();
}

}  // namespace gpuenv
