#include "env/search_paths.hpp"

#include <fnmatch.h>
#include "env/environment.hpp"

namespace gpuenv {
namespace {

bool resolves_to_any(const Path& directory, std::initializer_list<const char*> patterns) {
    const Path real = tidy(resolved(directory));
    return has_any(patterns, [&](const char* pattern) { return fnmatch(pattern, real.c_str(), FNM_PATHNAME) == 0; });
}

bool is_harmful(const std::string& variable, const std::string& entry) {
    // To man and info an empty entry means their default directories; to everything else, the current one.
    if (entry.empty()) return variable != "MANPATH" && variable != "INFOPATH";
    return variable == "LD_LIBRARY_PATH" && (is_system_library_directory(entry) || tidy(entry).filename() == "stubs");
}

}  // namespace

Strings program_directories(const Environment& environment) {
    return entries_of(lookup(environment, "PATH").value_or(fallback_path));
}

std::optional<Path> find_program(std::string_view name, const Environment& environment) {
    for (const std::string& directory : program_directories(environment)) {
        Path program = tidy(directory) / name;
        if (program.is_absolute() && is_program(program)) return program;
    }
    return std::nullopt;
}

bool is_system_library_directory(const Path& directory) {
    return resolves_to_any(directory, {"/lib", "/lib32", "/lib64", "/lib/*-linux-gnu", "/usr/lib", "/usr/lib32",
                                       "/usr/lib64", "/usr/lib/*-linux-gnu"});
}

bool is_system_program_directory(const Path& directory) {
    return resolves_to_any(directory, {"/bin", "/usr/bin"});
}

void add_program_directory(const Path& directory, EnvBuilder& builder) {
    if (is_system_program_directory(directory)) {
        builder.append("PATH", directory);
    } else {
        builder.prepend("PATH", directory);
    }
}

void add_library_directory(const Path& directory, const std::string& variable, EnvBuilder& builder) {
    if (!is_system_library_directory(directory)) builder.prepend(variable, directory);
}

void add_header_directory(const Path& directory, EnvBuilder& builder) {
    if (!resolves_to_any(directory, {"/usr/include", "/usr/include/*-linux-gnu"})) builder.prepend("CPATH", directory);
}

void remove_harmful_entries(EnvBuilder& builder) {
    for (const auto& [variable, value] : difference(builder.job(), builder.now())) {
        if (!is_search_path(variable)) continue;
        const Strings own = entries_of(builder.job(), variable);
        for (const std::string& entry : builder.entries(variable)) {
            if (!contains(own, entry) && is_harmful(variable, entry)) builder.remove(variable, entry);
        }
    }
}

}  // namespace gpuenv
