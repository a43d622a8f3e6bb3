#include "profile/toolchain/own_toolchain.hpp"

#include <fmt/format.h>

#include "env/search_paths.hpp"
#include "profile/chosen_by.hpp"

namespace gpuenv {
namespace {

std::string fix_for_clash(const std::string& variable, const Environment& environment) {
    const auto active = read_active_profile(environment);
    const bool is_profiles = active && active->changes.contains(variable) &&
                             active->changes.at(variable).after == lookup(environment, variable);
    if (!is_profiles) return "unset CUDA_HOME CUDA_PATH CUDACXX";
    if (is_under_default(environment)) return R"sh(eval "$(gpuenv env)")sh";
    return R"sh(eval "$(gpuenv env none)")sh";
}

}  // namespace

std::optional<OwnToolchain> find_own_toolchain(const Environment& environment) {
    const Path prefix = tidy(text_of(environment, "CONDA_PREFIX"));
    const Path programs = prefix / "bin";
    const auto is_own = [&](const std::string& directory) { return tidy(directory) == programs; };
    if (prefix.empty() || !has_any(program_directories(environment), is_own)) return std::nullopt;
    const bool has_nvcc = is_program(programs / "nvcc");
    const bool has_gcc = is_program(programs / "gcc") ||
                         text_of(environment, "CC").starts_with((programs / "").native()) ||
                         text_of(environment, "CC").ends_with("-conda-linux-gnu-cc");
    return has_nvcc || has_gcc ? std::optional(OwnToolchain{prefix, has_nvcc}) : std::nullopt;
}

std::optional<ToolchainClash> find_toolchain_clash(const Environment& environment) {
    const auto own = find_own_toolchain(environment);
    if (!own || find_program("nvcc", environment) != own->prefix / "bin/nvcc") return std::nullopt;
    for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CUDACXX"}) {
        const std::string value = text_of(environment, variable);
        if (!value.starts_with('/') || is_within(value, own->prefix)) continue;
        return ToolchainClash{
            fmt::format("the active environment {} has its own nvcc, but {} is {}, so builds mix two toolchains",
                        own->prefix.native(), variable, value),
            fix_for_clash(variable, environment)};
    }
    return std::nullopt;
}

}  // namespace gpuenv
