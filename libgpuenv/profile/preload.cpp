#include "profile/preload.hpp"

#include "base/error.hpp"
#include "base/install_tree.hpp"
#include "env/list_variables.hpp"
#include "gpu/library_names.hpp"

namespace gpuenv {
namespace {

bool holds_cuda_library(const Path& folder) {
    const auto files = matching_entries(folder, "lib[cn][cuv]*.so*");
    return has_any(files, [](const Path& file) { return is_cuda_library(file.filename().native()); });
}

bool is_turned_off(const Environment& environment) {
    return text_of(environment, "GPUENV_SHADOW") == "off";
}

/// Some programs do not start under a preload, or would inherit its name without its file.
void keep_others_working(Draft& draft) {
    draft.append("ASAN_OPTIONS", "verify_asan_link_order=0");
    draft.suggest("ASAN_OPTIONS", text_of(draft.now(), "ASAN_OPTIONS"));
    if (draft.now().contains("APPTAINERENV_LD_PRELOAD") || draft.now().contains("SINGULARITYENV_LD_PRELOAD")) return;
    for (const char* variable : {"APPTAINERENV_LD_PRELOAD", "SINGULARITYENV_LD_PRELOAD"}) {
        draft.suggest(variable, text_of(draft.now(), "LD_PRELOAD"));
    }
}

void add_to_preload(const Path& library, Draft& draft) {
    // LD_PRELOAD takes a space for a separator, and has no quoting.
    const bool by_name = mentions(library.native(), " ");
    if (by_name) draft.append("LD_LIBRARY_PATH", library.parent_path());
    draft.append("LD_PRELOAD", by_name ? library.filename() : library);
}

}  // namespace

void use_preload(const std::optional<Path>& toolkit_libraries, Draft& draft) {
    const Strings own = entries_of(draft.job(), "LD_LIBRARY_PATH");
    Strings added = draft.entries("LD_LIBRARY_PATH");
    std::erase_if(added, [&](const std::string& folder) {
        return (contains(own, folder) && folder != toolkit_libraries) || !holds_cuda_library(folder);
    });
    if ((added.empty() && !draft.now().contains(site_nccl_variable)) || is_turned_off(draft.now())) return;

    const Path library = installed_preload();
    if (!is_file(library)) fail("the preload library {} is missing; tell the admin", library.native());
    draft.require(library);
    draft.set(profile_folders_variable, join(added, ":"));
    keep_others_working(draft);
    add_to_preload(library, draft);
}

void replace_preload(const Path& old_library, Draft& draft) {
    const Strings entries = draft.entries("LD_PRELOAD");
    if (!contains(entries, old_library) && !contains(entries, old_library.filename())) return;
    draft.remove("LD_PRELOAD", old_library);
    draft.remove("LD_PRELOAD", old_library.filename());
    draft.remove("LD_LIBRARY_PATH", old_library.parent_path());
    add_to_preload(installed_preload(), draft);
}

bool is_preload_active(const Environment& environment) {
    return mentions(text_of(environment, "LD_PRELOAD"), installed_preload().filename().native()) &&
           !is_turned_off(environment);
}

}  // namespace gpuenv
