#include "profile/preload.hpp"

#include <array>

#include "base/error.hpp"
#include "base/install_tree.hpp"
#include "env/active_profile.hpp"
#include "env/environment.hpp"
#include "env/variables.h"
#include "gpu/library_names.hpp"
#include "profile/node_gpus.hpp"

extern "C" {
#include "shadow/displaced_libraries.h"
}

namespace gpuenv {
namespace {

bool holds_cuda_library(const Path& directory) {
    const auto files = matching_entries(directory, "lib[cn][cuv]*.so*");
    return has_any(files, [](const Path& file) { return is_cuda_library(file.filename().native()); });
}

bool is_off(const Environment& environment) {
    return is_turned_off(text_of(environment, shadow_variable).c_str());
}

void preload_with_asan(const Path& library, EnvBuilder& builder) {
    // ASan does not start under a preload without this.
    builder.append("ASAN_OPTIONS", "verify_asan_link_order=0");
    builder.set_overridable("ASAN_OPTIONS", text_of(builder.now(), "ASAN_OPTIONS"));
    add_to_preload(library, builder);
}

}  // namespace

void add_to_preload(const Path& library, EnvBuilder& builder) {
    // LD_PRELOAD takes a space for a separator, and has no quoting.
    const bool by_name = mentions(library.native(), " ");
    if (by_name) builder.append("LD_LIBRARY_PATH", library.parent_path());
    builder.append("LD_PRELOAD", by_name ? library.filename() : library);
}

void use_preload(const std::optional<Path>& toolkit_libraries, bool must_give_way, EnvBuilder& builder) {
    const Strings own = entries_of(builder.job(), "LD_LIBRARY_PATH");
    Strings added = builder.entries("LD_LIBRARY_PATH");
    std::erase_if(added, [&](const std::string& directory) {
        return (contains(own, directory) && directory != toolkit_libraries) || !holds_cuda_library(directory);
    });
    const bool is_needed = !added.empty() || builder.now().contains(site_nccl_variable) || must_give_way;
    if (!is_needed || is_off(builder.now())) return;

    const Path library = install_tree().preload;
    if (!is_file(library)) fail("the preload library {} is missing; tell the admin", library.native());
    builder.require(library);
    builder.set(profile_directories_variable, join(added, ":"));
    preload_with_asan(library, builder);
}

void watch_programs(EnvBuilder& builder) {
    const Environment& job = builder.now();
    if (!job.contains("SLURMD_NODENAME") || !has_gpus(job) || is_off(job) || is_preload_active(job)) return;
    // A record is no reason to fail a job.
    const Path library = install_tree().preload;
    if (!is_file(library)) return;
    const bool has_no_other = lookup(job, "LD_PRELOAD") == lookup(builder.job(), "LD_PRELOAD");
    preload_with_asan(library, builder);
    // Nor has a job lost any of its profile if it replaces the variable.
    if (has_no_other) builder.set_overridable("LD_PRELOAD", text_of(builder.now(), "LD_PRELOAD"));
}

void name_header_directories(EnvBuilder& builder) {
    Strings added = except(builder.entries("CPATH"), entries_of(builder.job(), "CPATH"));
    std::erase_if(added, [](const Path& directory) {
        constexpr std::array headers{"cuda_runtime_api.h", "nccl.h", "cudnn.h"};
        // Among the system's directories, one that has libc's headers would break those of the C++ library.
        return is_file(directory / "stdlib.h") ||
               !has_any(headers, [&](auto name) { return is_file(directory / name); });
    });
    if (!added.empty() && is_preload_active(builder.now())) builder.set(header_directories_variable, join(added, ":"));
}

bool is_preload_active(const Environment& environment) {
    return mentions(text_of(environment, "LD_PRELOAD"), install_tree().preload.filename().native()) &&
           !is_off(environment);
}

Environment keeping_linked_libraries(const Path& program, Environment environment) {
    if (!is_preload_active(environment) || chosen_by(environment) == ChosenBy::name) return environment;
    const std::string usual = text_of(environment, "LD_LIBRARY_PATH");
    const std::string profiles = text_of(environment, profile_directories_variable);
    const job_settings job{.library_path = usual.c_str(),
                           .profile_path = profiles.c_str(),
                           .site_nccl = nullptr,
                           .inherited_nccl = nullptr};
    // Slurm looks on PATH, and then in the working directory.
    std::array<char, PATH_MAX> on_path{};
    const bool is_on_path = !program.has_parent_path() &&
                            look_on_path(on_path.data(), program.c_str(), text_of(environment, "PATH").c_str());
    const char* file = is_on_path ? on_path.data() : program.c_str();
    std::vector<char> better(better_path_size(&job));
    if (profiles.empty() || !write_better_path(better.data(), file, &job, nullptr)) return environment;
    environment[usual_path_variable] = usual;
    environment["LD_LIBRARY_PATH"] = better.data();
    return environment;
}

}  // namespace gpuenv
