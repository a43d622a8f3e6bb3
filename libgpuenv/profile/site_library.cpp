#include "profile/site_library.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include "env/search_paths.hpp"
#include "env/variables.h"

extern "C" {
#include "shadow/nccl_version.h"
}

namespace gpuenv {
namespace {

/// The file that programs ask the loader for, such as libnccl.so.2; failing that, any version of it.
std::optional<Path> library_in(const Path& directory, const std::string& name) {
    const std::vector<Path> all = matching_entries(directory, fmt::format("lib{}.so*", name).c_str());
    for (const char* version : {".[0-9]", ".[0-9][0-9]", ".*", ""}) {
        const std::string pattern = fmt::format("lib{}.so{}", name, version);
        std::vector<Path> files = all;
        std::erase_if(files, [&](const Path& file) {
            return fnmatch(pattern.c_str(), file.filename().c_str(), 0) != 0 || !is_file(file);
        });
        if (!files.empty()) return files.back();
    }
    return std::nullopt;
}

/// The NCCL that the job had on LD_LIBRARY_PATH before the profile, if that is not the site's or the system's.
Value inherited_nccl(const SiteLibrary& site, const Environment& job) {
    for (const std::string& directory : entries_of(job, "LD_LIBRARY_PATH")) {
        const Path file = Path(directory) / "libnccl.so.2";
        if (is_file(file))
            return same_file(file, site.file) || is_system_library_directory(directory) ? Value() : file.native();
    }
    return std::nullopt;
}

}  // namespace

std::vector<Path> library_directories_under(const Path& path) {
    std::vector<Path> directories{path, path / "lib64", path / "lib"};
    for (const Path& multiarch : matching_entries(path / "lib", "*-linux-gnu")) directories.push_back(multiarch);
    return directories;
}

std::optional<SiteLibrary> find_site_library(const std::string& name, const Path& path) {
    if (is_file(path)) return SiteLibrary{name, path};
    for (const Path& directory : library_directories_under(path)) {
        if (const auto file = library_in(directory, name)) return SiteLibrary{name, *file};
    }
    return std::nullopt;
}

std::string nccl_release_in(const Path& library) {
    const int release = is_file(library) ? nccl_release_of(library.c_str()) : INT_MAX;
    return release == INT_MAX ? "" : fmt::format("{}.{}.{}", release / 10000, release / 100 % 100, release % 100);
}

void use_site_library(const SiteLibrary& library, EnvBuilder& builder) {
    const Path directory = library.file.parent_path();
    builder.require(library.file);
    if (library.name == "nccl") builder.set(site_nccl_variable, library.file);
    if (const Value inherited = library.name == "nccl" ? inherited_nccl(library, builder.job()) : Value()) {
        builder.set(inherited_nccl_variable, inherited);
        if (!is_system_library_directory(directory)) builder.append("LD_LIBRARY_PATH", directory);
    } else {
        add_library_directory(directory, "LD_LIBRARY_PATH", builder);
    }
    add_library_directory(directory, "LIBRARY_PATH", builder);

    const Path prefix = directory.parent_path();
    if (!is_file(prefix / "include" / (library.name + ".h"))) return;
    add_header_directory(prefix / "include", builder);
    const std::string stem = library.name == "nccl" ? "NCCL" : "CUDNN";
    builder.set(stem + "_HOME", prefix);
    builder.set(stem + "_ROOT", prefix);
}

}  // namespace gpuenv
