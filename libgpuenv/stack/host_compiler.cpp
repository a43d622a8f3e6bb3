#include "stack/host_compiler.hpp"

#include <array>
#include <set>

#include "base/subprocess.hpp"
#include "rules/flags.hpp"
#include "stack/search_paths.hpp"

namespace gpuenv {
namespace {

// "clang++" holds "g++", so it comes first.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> driver_names{
    {{"clang++", "clang"}, {"g++", "gcc"}, {"nvc++", "nvc"}, {"icpx", "icx"}, {"c++", "cc"}}};

constexpr std::array nvcc_flag_variables{"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"};

std::optional<Path> sibling(const Path& program, std::string_view part, std::string_view replacement) {
    std::string name = program.filename();
    const std::size_t start = name.rfind(part);
    if (start == std::string::npos) return std::nullopt;
    const Path other = program.parent_path() / name.replace(start, part.size(), replacement);
    return is_program(other) ? other : program;
}

std::string without_compiler_flag(const std::string& flags) {
    return without_flag(without_flag(flags, "-ccbin"), "--compiler-bindir");
}

}  // namespace

std::optional<HostCompiler> find_host_compiler(const Path& path) {
    for (const Path& program : {path, path / "bin/g++", path / "g++"}) {
        if (!is_program(program)) continue;
        for (const auto& [cxx_name, c_name] : driver_names) {
            if (const auto c = sibling(program, cxx_name, c_name)) return HostCompiler{*c, program};
            if (const auto cxx = sibling(program, c_name, cxx_name)) return HostCompiler{program, *cxx};
        }
        return HostCompiler{program, program};
    }
    return std::nullopt;
}

std::optional<Version> compiler_version(const Path& program, const Environment& environment) {
    // Old gcc and clang know only the second option; new gcc answers the first.
    const Outcome outcome =
        run({{program, "-dumpfullversion", "-dumpversion"}, to_entries(environment), version_timeout});
    return parse_version(join(words(outcome.output), " "));
}

std::optional<Version> gcc_version(const Path& program, const Environment& environment) {
    const std::string names = program.filename().native() + resolved(program).filename().native();
    const bool is_gcc = mentions(names, "gcc") || mentions(names, "g++") || mentions(names, "-gnu-c");
    if (!is_gcc || mentions(names, "clang")) return std::nullopt;
    return compiler_version(program, environment);
}

std::optional<Version> gcc_past_limit(const Path& program, const CompilerLimit& limit, const Environment& environment) {
    // Debian's gcc has its major version in its real name, which saves a process at each launch.
    const std::string name = resolved(program).filename();
    const auto major = mentions(name, "-linux-gnu-g") ? parse_number(name.substr(name.rfind('-') + 1)) : std::nullopt;
    if (major && limit.accepts({*major, 99})) return std::nullopt;
    const auto version = gcc_version(program, environment);
    return version && !limit.accepts(*version) ? version : std::nullopt;
}

void use_host_compiler(const HostCompiler& compiler, Draft& draft) {
    draft.require(compiler.cxx);
    draft.set("CC", compiler.c);
    draft.set("CXX", compiler.cxx);
    draft.set("CUDAHOSTCXX", compiler.cxx);
    draft.set("NVCC_CCBIN", compiler.cxx);  // Read from CUDA 12.6 on.
    // Read from 11.5 on. The last -ccbin wins, so one on the command line still does, and a stale appended one would.
    // nvcc takes no kind of quoting there, so a compiler in a folder with a space has to be found on PATH.
    const bool by_name = compiler.cxx.native().find(' ') != std::string::npos;
    const std::string flag = "-ccbin=" + (by_name ? compiler.cxx.filename() : compiler.cxx).native();
    for (const char* variable : nvcc_flag_variables) {
        if (const Value flags = lookup(draft.now(), variable)) draft.set(variable, without_compiler_flag(*flags));
    }
    draft.set("NVCC_PREPEND_FLAGS", with_flag(text_of(draft.now(), "NVCC_PREPEND_FLAGS"), flag));
    // Older toolkits know only the gcc on PATH, and their command line.
    const std::string pycuda_flags = without_compiler_flag(text_of(draft.now(), "PYCUDA_DEFAULT_NVCC_FLAGS"));
    draft.set("PYCUDA_DEFAULT_NVCC_FLAGS", with_flag(pycuda_flags, flag));
    const Path folder = compiler.cxx.parent_path();
    if (by_name || same_file(folder / "gcc", compiler.c)) add_program_folder(folder, draft);
}

Value compiler_named_for_nvcc(const Environment& environment) {
    Value named = lookup(environment, "NVCC_CCBIN");
    for (const char* variable : nvcc_flag_variables) {
        for (const char* flag : {"--compiler-bindir", "-ccbin"}) {
            if (Value value = flag_value(text_of(environment, variable), flag)) named = value;
        }
    }
    return named;
}

std::optional<Path> compiler_called(const std::string& name, const Environment& environment) {
    if (name.empty()) return std::nullopt;
    if (!mentions(name, "/")) return find_program(name, environment);
    const auto compiler = is_folder(name) ? find_host_compiler(name) : std::nullopt;
    return compiler ? compiler->cxx : Path(name);
}

std::optional<Path> nvcc_host_compiler(const Environment& environment) {
    return compiler_called(compiler_named_for_nvcc(environment).value_or("gcc"), environment);
}

std::optional<HostCompiler> gcc_for(const Toolkit& toolkit, const Environment& environment) {
    const auto limit = newest_gcc(toolkit);
    std::vector<Path> candidates;
    for (const std::string& folder : split(text_of(environment, "PATH") + ":" + fallback_path, ':')) {
        for (const char* pattern : {"g++", "g++-[0-9]*"}) {
            for (const Path& program : matching_entries(folder, pattern)) candidates.push_back(program);
        }
    }
    for (const Path& toolset : matching_entries("/opt/rh", "*toolset-*"))
        candidates.push_back(toolset / "root/usr/bin/g++");

    std::optional<std::pair<Version, Path>> best;
    std::set<Path> seen;
    for (const Path& program : candidates) {
        const auto version = program.is_absolute() && seen.insert(resolved(program)).second
                                 ? gcc_version(program, environment)
                                 : std::nullopt;
        if (version && (!limit || limit->accepts(*version)) && (!best || best->first < *version))
            best = {*version, program};
    }
    return best ? find_host_compiler(best->second) : std::nullopt;
}

}  // namespace gpuenv
