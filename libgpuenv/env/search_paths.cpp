#include "env/search_paths.hpp"

#include <fnmatch.h>
#include "env/list_variables.hpp"

namespace gpuenv {
namespace {

bool resolves_to_any(const Path& folder, std::initializer_list<const char*> patterns) {
    const Path real = tidy(resolved(folder));
    return has_any(patterns, [&](const char* pattern) { return fnmatch(pattern, real.c_str(), FNM_PATHNAME) == 0; });
}

bool is_harmful(const std::string& variable, const std::string& entry) {
    // To man and info an empty entry means their default folders; to everything else, the current one.
    if (entry.empty()) return variable != "MANPATH" && variable != "INFOPATH";
    return variable == "LD_LIBRARY_PATH" && (is_system_library_folder(entry) || tidy(entry).filename() == "stubs");
}

}  // namespace

Strings program_folders(const Environment& environment) {
    return entries_of(lookup(environment, "PATH").value_or(fallback_path));
}

std::optional<Path> find_program(std::string_view name, const Environment& environment) {
    for (const std::string& folder : program_folders(environment)) {
        Path program = tidy(folder) / name;
        if (program.is_absolute() && is_program(program)) return program;
    }
    return std::nullopt;
}

bool is_system_library_folder(const Path& folder) {
    return resolves_to_any(folder, {"/lib", "/lib32", "/lib64", "/lib/*-linux-gnu", "/usr/lib", "/usr/lib32",
                                    "/usr/lib64", "/usr/lib/*-linux-gnu"});
}

bool is_system_program_folder(const Path& folder) {
    return resolves_to_any(folder, {"/bin", "/usr/bin"});
}

void add_program_folder(const Path& folder, Draft& draft) {
    if (is_system_program_folder(folder)) {
        draft.append("PATH", folder);
    } else {
        draft.prepend("PATH", folder);
    }
}

void add_library_folder(const Path& folder, const std::string& variable, Draft& draft) {
    if (!is_system_library_folder(folder)) draft.prepend(variable, folder);
}

void add_header_folder(const Path& folder, Draft& draft) {
    if (!resolves_to_any(folder, {"/usr/include", "/usr/include/*-linux-gnu"})) draft.prepend("CPATH", folder);
}

void remove_harmful_entries(Draft& draft) {
    for (const auto& [variable, value] : difference(draft.job(), draft.now())) {
        if (!is_search_path(variable)) continue;
        const Strings own = entries_of(draft.job(), variable);
        for (const std::string& entry : draft.entries(variable)) {
            if (!contains(own, entry) && is_harmful(variable, entry)) draft.remove(variable, entry);
        }
    }
}

}  // namespace gpuenv
