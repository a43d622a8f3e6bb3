#include "record/details.hpp"

#include <fmt/format.h>

#include <array>
#include <set>

#include "env/search_paths.hpp"
#include "env/variables.h"
#include "profile/node_gpus.hpp"
#include "profile/preload.hpp"
#include "profile/python/job_python.hpp"
#include "profile/python/python_install.hpp"
#include "profile/toolchain/host_compiler.hpp"

namespace gpuenv {
namespace {

constexpr std::size_t packages_limit = 200;

/// Those that use the GPU, or that often break one that does.
bool is_worth_recording(const std::string& package) {
    constexpr std::array parts{"torch",  "nvidia", "cuda",  "cudnn",     "nccl", "jax",  "tensorflow", "tensorrt",
                               "triton", "cupy",   "flash", "deepspeed", "vllm", "-gpu", "-cu1"};
    constexpr std::array names{
        "accelerate", "apex",         "bitsandbytes",       "horovod",   "keras",   "mpi4py", "mkl", "numba",
        "numpy",      "transformers", "transformer-engine", "warp-lang", "xformers"};
    return contains(names, package) || has_any(parts, [&](const char* part) { return mentions(package, part); });
}

TextMap packages_of(const PythonInstall& python) {
    TextMap packages;
    const auto add = [&](const std::string& name_and_version) {
        const std::size_t dash = name_and_version.rfind('-');
        std::string name = lowercase(name_and_version.substr(0, dash));
        std::replace(name.begin(), name.end(), '_', '-');
        if (dash != std::string::npos && is_worth_recording(name) && packages.size() < packages_limit)
            packages.emplace(name, name_and_version.substr(dash + 1));
    };
    for (const PackageDirectory& directory : python.directories) {
        for (const Path& info : matching_entries(directory.path, "*.dist-info")) add(info.stem());
    }
    for (const Path& file : matching_entries(python.prefix / "conda-meta", "*-*-*.json")) {
        const std::string with_build = file.stem();
        add(with_build.substr(0, with_build.rfind('-')));
    }
    return packages;
}

std::optional<int> defined_number(const std::string& header, const std::string& name) {
    const std::size_t at = header.find("#define " + name + " ");
    const Strings parts = at == std::string::npos ? Strings() : words(header.substr(at, 80));
    return parts.size() < 3 ? std::nullopt : parse_number(parts[2]);
}

std::string nvcc_version(const Path& nvcc) {
    const auto toolkit = find_toolkit(nvcc);
    if (!toolkit) return "";
    if (const auto version = version_in_runtime_name(*toolkit)) return version->release();
    const auto number =
        defined_number(read_if_possible(toolkit->headers.value_or("") / "cuda_runtime_api.h"), "CUDART_VERSION");
    return number ? fmt::format("{}.{}", *number / 1000, *number % 1000 / 10) : "";
}

/// A compiler keeps its own files in a directory that is named for its version. Distributions give only the major.
std::string version_of_compiler(const Path& compiler) {
    const Path real = resolved(compiler);
    const std::string name = real.filename();
    std::string in_name = name.substr(name.rfind('-') + 1);
    if (parse_version(in_name)) return in_name;
    const Path prefix = real.parent_path().parent_path();
    std::vector<Path> parents;
    if (mentions(name, "clang")) {
        parents = {prefix / "lib/clang", prefix / "lib64/clang"};
    } else if (mentions(name, "gcc") || mentions(name, "++") || name.ends_with("-cc")) {
        parents = matching_entries(prefix / "libexec/gcc", "*");
    }
    std::set<std::string> versions;
    for (const Path& parent : parents) {
        for (const Path& directory : matching_entries(parent, "[0-9]*")) versions.insert(directory.filename());
    }
    return versions.size() == 1 ? *versions.begin() : "";
}

std::string version_of_nccl(const Path& library) {
    std::string in_name(number_after(resolved(library).filename().native(), ".so."));
    if (mentions(in_name, ".")) return in_name;
    // A wheel's file has only the SONAME.
    const std::string header = read_if_possible(library.parent_path() / "../include/nccl.h");
    const auto major = defined_number(header, "NCCL_MAJOR");
    const auto minor = defined_number(header, "NCCL_MINOR");
    const auto patch = defined_number(header, "NCCL_PATCH");
    return major && minor && patch ? fmt::format("{}.{}.{}", *major, *minor, *patch) : "";
}

}  // namespace

JobDetails read_details(const Environment& job, const Strings& command) {
    JobDetails details;
    details.is_known = true;
    if (const auto nvcc = find_program("nvcc", job)) details.nvcc = {*nvcc, nvcc_version(*nvcc)};
    if (const auto compiler = nvcc_host_compiler(job)) details.compiler = {*compiler, version_of_compiler(*compiler)};
    if (const Value nccl = lookup(job, site_nccl_variable)) details.nccl = {*nccl, version_of_nccl(*nccl)};
    if (const Path program = job_python(command, job).program; program != "none") {
        details.python.path = std::filesystem::absolute(program);
        if (const auto real = python_in_prefix(details.python.path)) {
            const PythonInstall python = python_install_at(*real, job);
            details.python.version = python.release;
            details.packages = packages_of(python);
        }
    }
    details.driver = driver_of_node();
    for (const NodeGpu& gpu : gpus_of_node(job)) details.gpus.push_back({gpu.bus_id, gpu.model, gpu.uuid});
    return details;
}

}  // namespace gpuenv
