#include "record/observation.hpp"

#include <sys/stat.h>

#include <set>

#include "profile/python/python_install.hpp"
#include "profile/site_library.hpp"
#include "record/packages.hpp"

namespace gpuenv {
namespace {

/// "libcudnn.so" is a request for any version.
bool answers(const NotedProgram::Library& library, const std::string& request) {
    return has_any(Strings{library.path.filename(), library.soname}, [&](const std::string& name) {
        return !name.empty() &&
               ((name + ".").starts_with(request + ".") || (mentions(name, ".so.") && request.starts_with(name + ".")));
    });
}

bool is_met(const Path& request, const NotedProgram& noted) {
    return has_any(noted.libraries, [&](const auto& library) { return answers(library, request.filename()); });
}

std::string version_in_file_name(const Path& file) {
    const std::string version(number_after(file.filename().native(), ".so."));
    return mentions(version, ".") ? version : "";
}

/// NVIDIA's wheels give a library's version only in their own. Empty if two of them could have brought the file.
std::string version_of_wheel(const Path& library, const TextMap& packages) {
    const std::string name = lowercase(library.filename().native());
    if (name.starts_with("libtorch")) return text_of(packages, "torch");
    if (!mentions(library.native(), "-packages/") || !name.starts_with("lib")) return "";
    std::string stem = name.substr(3, name.find_first_of("._-") - 3);
    if (stem == "cublaslt") stem = "cublas";
    if (stem == "cudart") stem = "runtime";
    std::set<std::string> versions;
    for (const auto& [package, version] : packages) {
        const Strings parts = split(package, '-');
        if (package.starts_with("nvidia-") && contains(parts, stem) && !contains(parts, "frontend"))
            versions.insert(version);
    }
    return versions.size() == 1 ? *versions.begin() : "";
}

bool is_unchanged_since(const Path& path, std::int64_t time) {
    struct stat status{};
    return stat(path.c_str(), &status) == 0 && status.st_mtim.tv_sec <= time / 1'000'000'000 &&
           (status.st_mtim.tv_sec < time / 1'000'000'000 || status.st_mtim.tv_nsec <= time % 1'000'000'000);
}

std::string fingerprint_in(const elf_image& image) {
    const auto* entries = reinterpret_cast<const Elf64_Dyn*>(image.dynamic.start);
    return std::to_string(fingerprint_of(entries, image.dynamic.size / sizeof(Elf64_Dyn)));
}

bool is_still_there(const NotedProgram::Library& library) {
    elf_image image{};
    if (!is_unchanged_since(library.path, library.time) || !elf_open(&image, library.path.c_str())) return false;
    const bool is_same = fingerprint_in(image) == library.fingerprint;
    elf_close(&image);
    return is_same;
}

/// A library without start-up code, such as the toolkit's stub of the driver, loads unseen if the program closes it
/// again or is killed. It needs no other library, so the program got it if the request led to it.
NotedProgram with_silent_libraries(NotedProgram noted) {
    for (const Path request : noted.requests) {
        if (is_met(request, noted)) continue;
        const Strings directories = entries_of(noted.variables, "LD_LIBRARY_PATH");
        const std::string* place =
            find_first(directories, [&](const Path& directory) { return is_file(directory / request); });
        const Path file = request.has_parent_path() || place == nullptr ? request : *place / request;
        elf_image image{};
        if (!file.is_absolute() || !is_unchanged_since(file, noted.start) || !elf_open(&image, file.c_str())) continue;
        const char* soname = elf_string(&image, DT_SONAME);
        const bool is_silent = !mentions({image.strings.start, image.strings.size}, "__gmon_start__");
        if (is_silent && elf_string(&image, DT_NEEDED) == nullptr)
            noted.libraries.push_back({file, soname == nullptr ? "" : soname, fingerprint_in(image), noted.start});
        elf_close(&image);
    }
    return noted;
}

TextMap noted_packages(const NotedProgram& noted, TextMap packages = {}) {
    // pip's own files know better than conda's, since pip may have replaced a package.
    for (const bool is_conda : {false, true}) {
        for (const auto& [directory, entries] : noted.listings) {
            if ((directory.filename() == "conda-meta") == is_conda) add_packages(entries, packages);
        }
    }
    return packages;
}

/// In the order in which Python searches. The program has listed only the directories that it took libraries from.
void take_packages(const NotedProgram& noted, const PythonInstall& python, Program& program) {
    TextMap packages;
    for (const PackageDirectory& directory : python.directories) {
        const auto* listed = find_first(
            noted.listings, [&](const auto& listing) { return same_file(listing.directory, directory.path); });
        if (listed != nullptr) {
            add_packages(listed->entries, packages);
        } else if (is_unchanged_since(directory.path, noted.start)) {
            add_packages(package_entries(directory.path), packages);
        } else if (!package_entries(directory.path).empty()) {
            program.has_all_packages = false;
        }
    }
    program.packages = noted_packages(noted, std::move(packages));
}

void take_versions(Program& program) {
    for (LoadedLibrary& library : program.libraries) {
        if (library.version.empty()) library.version = version_in_file_name(library.path);
        if (library.version.empty()) library.version = version_of_wheel(library.path, program.packages);
    }
    // Threads load libraries in any order, and equal ranks must give equal programs.
    std::ranges::sort(program.libraries, {}, [](const LoadedLibrary& one) { return std::tie(one.name, one.path); });
    program.libraries.erase(std::unique(program.libraries.begin(), program.libraries.end()), program.libraries.end());
}

Program bare_program(const NotedProgram& noted) {
    Program program;
    program.path = noted.started_as;
    if (const std::string name = noted.file.filename(); name.starts_with("python"))
        program.python = {program.path, std::string(number_after(name, "python"))};
    for (const auto& library : noted.libraries) {
        const std::string name = library.soname.empty() ? library.path.filename().native() : library.soname;
        program.libraries.push_back({name, library.path.lexically_normal(), ""});
    }
    for (const Path request : noted.requests) {
        if (!is_met(request, noted)) push_unique(program.not_loaded, request.filename().native());
    }
    std::ranges::sort(program.not_loaded);
    program.packages = noted_packages(noted);
    program.modules = entries_of(noted.variables, "LOADEDMODULES");
    program.variables = noted.variables;
    program.variables.erase("LOADEDMODULES");
    return program;
}

}  // namespace

Program program_from_notes(const NotedProgram& noted) {
    Program program = bare_program(noted);
    program.has_all_packages = program.python.path.empty();
    take_versions(program);
    return program;
}

Program program_with_files(const NotedProgram& as_noted, const std::string& home) {
    const NotedProgram noted = with_silent_libraries(as_noted);
    Program program = bare_program(noted);
    if (!program.python.path.empty()) {
        Environment environment = noted.variables;
        environment["HOME"] = home;
        if (const auto real = python_in_prefix(program.path)) {
            const PythonInstall python = python_install_at(*real, environment);
            if (!mentions(program.python.version, ".")) program.python.version = python.release;
            take_packages(noted, python, program);
        }
    }
    for (std::size_t at = 0; at < noted.libraries.size(); ++at) {
        if (!is_still_there(noted.libraries[at])) continue;
        LoadedLibrary& library = program.libraries[at];
        library.path = resolved(noted.libraries[at].path);
        if (library.name.starts_with("libnccl.so"))
            library.version = FileMemory::recall(library.path, [&] { return nccl_release_in(library.path); });
    }
    take_versions(program);
    return program;
}

}  // namespace gpuenv
