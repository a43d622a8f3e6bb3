#include "doctor/shadow_model.hpp"

#include <array>
#include <cstdlib>

#include "env/list_variables.hpp"
#include "profile/preload.hpp"

extern "C" {
#include "shadow/nccl_compatibility.h"
}

namespace gpuenv {
namespace {

using Found = LibrarySearch::Found;

/// Empty if the job has put none on LD_LIBRARY_PATH.
std::string jobs_nccl(const Environment& environment) {
    const std::unique_ptr<char, decltype(&std::free)> found(
        find_jobs_choice(NCCL_SONAME, text_of(environment, "LD_LIBRARY_PATH").c_str(),
                         text_of(environment, profile_directories_variable).c_str()),
        std::free);
    return found ? found.get() : "";
}

class ShadowedSearch {
public:
    ShadowedSearch(const LibrarySearch& search, const Environment& environment, Path packages)
        : search_(search),
          site_(text_of(environment, site_nccl_variable)),
          jobs_(jobs_nccl(environment)),
          inherited_(text_of(environment, inherited_nccl_variable)),
          directories_(entries_of(environment, profile_directories_variable)),
          packages_(std::move(packages)) {}

    Found operator()(const std::string& name, const LibraryRef& requester) const {
        const bool is_shadowed = !site_.empty() && Path(name).filename().native().starts_with(NCCL_SONAME) &&
                                 (!mentions(name, "/") || is_in_wheels(name.c_str()));
        const bool is_offered = has_any(directories_, [&](auto& directory) { return is_file(Path(directory) / name); });
        if (!is_shadowed && (!is_offered || mentions(name, "/"))) return search_.find(name, requester);

        std::optional<Library> own = search_.find_own(name, requester, directories_).library;
        if (const auto wheel = own ? std::nullopt : wheel_library(packages_, name))
            own = library_at(*wheel, Route::kept, requester);
        if (is_shadowed && !jobs_.empty()) {
            if (own && same_file(own->path, jobs_)) return {own, {}};
            if (!same_file(jobs_, inherited_) && why_incompatible(jobs_, own, requester).empty()) {
                Library chosen = library_at(jobs_, Route::library_path, requester);
                chosen.via = chosen.path.parent_path();
                return {chosen, {}};
            }
        }
        const std::string incompatibility = is_shadowed ? why_incompatible(site_, own, requester) : "";
        if (is_shadowed && incompatibility.empty()) return {library_at(site_, Route::site, requester), {}};
        if (!own) return search_.find(name, requester);
        if (own->route != Route::library_path && (is_shadowed || own->route != Route::rpath)) {
            own->route = Route::kept;
            own->via = incompatibility;
        }
        return {own, {}};
    }

private:
    [[nodiscard]] Library library_at(const Path& path, Route route, const LibraryRef& requester) const {
        return {path, &search_.files().at(path), route, "", requester};
    }

    [[nodiscard]] std::string why_incompatible(const std::string& offered, const std::optional<Library>& own,
                                               const LibraryRef& user) const {
        elf_image image{};
        const requester asking{user->path.c_str(), &image, nullptr};
        const bool is_readable = elf_open(&image, asking.path);
        const nccl_case facts{offered.c_str(), own ? own->path.c_str() : nullptr, packages_.c_str(),
                              is_readable ? &asking : nullptr, nullptr};
        std::array<char, reason_size> incompatibility{};
        const bool suits = nccl_compatibility_of(&facts, incompatibility.data()) == nccl_compatible;
        if (is_readable) elf_close(&image);
        if (!suits) return incompatibility.data();

        Loader alone(search_, {});
        alone.open(offered);
        return alone.failures().empty()
                   ? ""
                   : "it cannot be loaded, because " + alone.failures().front().wanted + " is missing";
    }

    const LibrarySearch& search_;
    std::string site_;
    std::string jobs_;
    std::string inherited_;
    Strings directories_;
    Path packages_;
};

}  // namespace

Loader::Finder finder_under_preload(const LibrarySearch& search, const Environment& environment, const Path& packages) {
    return ShadowedSearch(search, is_preload_active(environment) ? environment : Environment(), packages);
}

std::optional<Path> wheel_library(const Path& packages, const std::string& name) {
    for (const Path& wheel : matching_entries(packages / "nvidia", "*")) {
        if (is_file(wheel / "lib" / name)) return wheel / "lib" / name;
    }
    return std::nullopt;
}

bool is_linked_with_static_nccl(const Path& library) {
    elf_image image{};
    if (!elf_open(&image, library.c_str())) return false;
    const bool is_static = has_static_nccl(library.c_str(), &image);
    elf_close(&image);
    return is_static;
}

}  // namespace gpuenv
