#include "doctor/shadow_model.hpp"

#include <array>
#include <cstdlib>
#include <deque>

#include "profile/preload.hpp"

extern "C" {
#include "env/variables.h"
#include "shadow/nccl_compatibility.h"
#include "shadow/rules.h"
}

namespace gpuenv {
namespace {

using Found = LibrarySearch::Found;

/// Takes over a path that the C code has allocated.
Value owned(char* path) {
    const std::unique_ptr<char, decltype(&std::free)> holder(path, std::free);
    return holder ? Value(holder.get()) : Value();
}

/// Null for a library that was opened by its path, which is where the preload library starts to look.
const Library* parent_of(const Library& library) {
    if (library.route == Route::path || library.route == Route::by_hand) return nullptr;
    return (library.requester ? library.requester : library.caller).get();
}

/// A library, those that led to it and the program, in the form that the preload library's rules take.
class Requesters {
public:
    Requesters(const Library& innermost, const LibrarySearch& search) {
        const Library* library = &innermost;
        while (library != nullptr && add(*library)) library = parent_of(*library);
        if (!chain_.empty()) add(*search.program());
    }
    Requesters(const Requesters&) = delete;
    Requesters& operator=(const Requesters&) = delete;
    ~Requesters() {
        for (elf_image& image : images_) elf_close(&image);
    }

    /// Null if the library cannot be read.
    [[nodiscard]] const requester* get() const { return chain_.empty() ? nullptr : &chain_.front(); }

private:
    bool add(const Library& library) {
        elf_image image{};
        if (!elf_open(&image, library.path.c_str())) return false;
        requester* child = chain_.empty() ? nullptr : &chain_.back();
        chain_.push_back({library.path.c_str(), &images_.emplace_back(image), nullptr});
        if (child != nullptr) child->parent = &chain_.back();
        return true;
    }

    std::deque<elf_image> images_;
    std::deque<requester> chain_;
};

/// The decisions come from shadow/rules.c. This stands in for the loading, and says why each file was chosen.
class ShadowedSearch {
public:
    ShadowedSearch(const LibrarySearch& search, const Environment& environment, const nccl_environment& for_nccl,
                   const Path& packages)
        : search_(search),
          for_nccl_(for_nccl),
          library_path_(text_of(environment, "LD_LIBRARY_PATH")),
          profile_path_(text_of(environment, profile_directories_variable)),
          site_(text_of(environment, site_nccl_variable)),
          inherited_(text_of(environment, inherited_nccl_variable)),
          loaded_package_(packages / "") {}

    Found operator()(const std::string& name, const LibraryRef& requester, const Loader& process) const {
        const job_settings job = settings();
        const bool shadowed = is_shadowed(&job, name.c_str());
        if (const LibraryRef loaded = shadowed ? process.loaded(NCCL_SONAME) : nullptr) {
            return reuses_loaded_nccl(&job, name.c_str(), loaded->path.c_str()) ? Found{*loaded, {}}
                                                                                : search_.find(name, requester);
        }
        const bool is_path = mentions(name, "/");
        if (is_path ? !shadowed : !is_contested(&job, name.c_str()) || !is_visited(*requester))
            return search_.find(name, requester);

        const Value own = is_path ? name : copy_to_keep(name, *requester);
        std::string incompatibility;
        if (shadowed) {
            const nccl_candidates candidates = find_nccl_candidates(&job, own ? own->c_str() : nullptr);
            if (const Value jobs = owned(candidates.jobs); jobs && why_incompatible(*jobs, own, *requester).empty()) {
                return {library_at(*jobs, Route::library_path, Path(*jobs).parent_path(), requester), {}};
            }
            if (candidates.site != nullptr) incompatibility = why_incompatible(site_, own, *requester);
            const bool gets_site = candidates.site != nullptr ? incompatibility.empty() : own && same_file(*own, site_);
            if (gets_site) return {library_at(site_, Route::site, "", requester), {}};
        }
        // If that copy does not load, the preload library leaves the search to the loader.
        if (!own || search_.files().at(*own).state != ElfFile::State::sound ||
            (mentions(name, "libnccl") && !why_not_loadable(*own).empty()))
            return search_.find(name, requester);

        Found usual = search_.find_own(name, requester, split(profile_path_, ':'));
        const bool needs_no_help =
            usual.library && same_file(usual.library->path, *own) &&
            (usual.library->route == Route::library_path || (usual.library->route == Route::rpath && !shadowed));
        return needs_no_help ? usual : Found{library_at(*own, Route::kept, incompatibility, requester), {}};
    }

private:
    [[nodiscard]] job_settings settings() const {
        return {.library_path = library_path_.c_str(),
                .profile_path = profile_path_.c_str(),
                .site_nccl = site_.c_str(),
                .inherited_nccl = inherited_.c_str()};
    }

    [[nodiscard]] Library library_at(const Path& path, Route route, const std::string& via,
                                     const LibraryRef& requester) const {
        return {.path = path, .file = &search_.files().at(path), .route = route, .via = via, .requester = requester};
    }

    [[nodiscard]] Value copy_to_keep(const std::string& name, const Library& user) const {
        const job_settings job = settings();
        const Requesters requesters(user, search_);
        if (requesters.get() == nullptr) return std::nullopt;
        return owned(find_copy_to_keep(&job, name.c_str(), is_contested(&job, name.c_str()), requesters.get(),
                                       loaded_package_.c_str()));
    }

    /// The preload library looks at the needs only of the libraries that it finds itself.
    [[nodiscard]] bool is_visited(const Library& library) const {
        const Library* parent = parent_of(library);
        if (parent == nullptr) return true;
        return same_file(copy_to_keep(library.path.filename(), *parent).value_or(""), library.path) &&
               is_visited(*parent);
    }

    [[nodiscard]] std::string why_incompatible(const std::string& offered, const Value& own,
                                               const Library& user) const {
        const Requesters requesters(user, search_);
        const nccl_case facts{.site = offered.c_str(),
                              .own_copy = own ? own->c_str() : nullptr,
                              .loaded_package = loaded_package_.c_str(),
                              .requester = requesters.get(),
                              .is_in_use = nullptr,
                              .environment = &for_nccl_};
        std::array<char, reason_size> reason{};
        return is_to_be_used(nccl_compatibility_of(&facts, reason.data())) ? why_not_loadable(offered) : reason.data();
    }

    [[nodiscard]] std::string why_not_loadable(const std::string& file) const {
        Loader alone(search_, {});
        alone.open(file);
        return alone.failures().empty()
                   ? ""
                   : "it cannot be loaded, because " + alone.failures().front().wanted + " is missing";
    }

    const LibrarySearch& search_;
    nccl_environment for_nccl_;
    std::string library_path_;
    std::string profile_path_;
    std::string site_;
    std::string inherited_;
    std::string loaded_package_;
};

}  // namespace

Loader::Finder finder_under_preload(const LibrarySearch& search, const Environment& environment, const Path& packages) {
    return ShadowedSearch(search, is_preload_active(environment) ? environment : Environment(),
                          nccl_view_of(environment), packages);
}

std::optional<Path> own_nccl(const Library& user, const LibrarySearch& search, const Path& packages) {
    const Requesters requesters(user, search);
    const Value linked =
        requesters.get() == nullptr ? Value() : owned(find_own_copy(NCCL_SONAME, requesters.get(), nullptr, nullptr));
    return linked ? Path(*linked) : wheel_library(packages, NCCL_SONAME);
}

std::optional<Path> site_nccl(const Environment& environment) {
    if (const std::string file = text_of(environment, site_nccl_variable); !file.empty()) return file;
    for (const Path directory : entries_of(environment, profile_directories_variable)) {
        if (is_file(directory / NCCL_SONAME)) return directory / NCCL_SONAME;
    }
    return std::nullopt;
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
