#include "profile/site_library.hpp"

#include <fmt/format.h>

#include "env/search_paths.hpp"
#include "profile/preload.hpp"

namespace gpuenv {
namespace {

/// The file that programs ask the loader for, such as libnccl.so.2; failing that, any version of it.
std::optional<Path> library_in(const Path& folder, const std::string& name) {
    for (const char* version : {".[0-9]", ".[0-9][0-9]", ".*", ""}) {
        auto files = matching_entries(folder, fmt::format("lib{}.so{}", name, version).c_str());
        std::erase_if(files, [](const Path& file) { return !is_file(file); });
        if (!files.empty()) return files.back();
    }
    return std::nullopt;
}

/// The NCCL that the job had on LD_LIBRARY_PATH before the profile, if that is not the site's or the system's.
Value inherited_nccl(const SiteLibrary& site, const Environment& job) {
    for (const std::string& folder : entries_of(job, "LD_LIBRARY_PATH")) {
        const Path file = Path(folder) / "libnccl.so.2";
        if (is_file(file))
            return same_file(file, site.file) || is_system_library_folder(folder) ? Value() : file.native();
    }
    return std::nullopt;
}

}  // namespace

std::optional<SiteLibrary> find_site_library(const std::string& name, const Path& path) {
    if (is_file(path)) return SiteLibrary{name, path};
    std::vector<Path> folders{path, path / "lib64", path / "lib"};
    for (const Path& multiarch : matching_entries(path / "lib", "*-linux-gnu")) folders.push_back(multiarch);
    for (const Path& folder : folders) {
        if (const auto file = library_in(folder, name)) return SiteLibrary{name, *file};
    }
    return std::nullopt;
}

void use_site_library(const SiteLibrary& library, Draft& draft) {
    const Path folder = library.file.parent_path();
    draft.require(library.file);
    if (library.name == "nccl") draft.set(site_nccl_variable, library.file);
    if (const Value inherited = library.name == "nccl" ? inherited_nccl(library, draft.job()) : Value()) {
        draft.set(inherited_nccl_variable, inherited);
        if (!is_system_library_folder(folder)) draft.append("LD_LIBRARY_PATH", folder);
    } else {
        add_library_folder(folder, "LD_LIBRARY_PATH", draft);
    }
    add_library_folder(folder, "LIBRARY_PATH", draft);

    const Path prefix = folder.parent_path();
    if (!is_file(prefix / "include" / (library.name + ".h"))) return;
    add_header_folder(prefix / "include", draft);
    const std::string stem = library.name == "nccl" ? "NCCL" : "CUDNN";
    draft.set(stem + "_HOME", prefix);
    draft.set(stem + "_ROOT", prefix);
}

}  // namespace gpuenv
