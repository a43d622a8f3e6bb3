#include "record/record.hpp"

#include <array>

#include "env/search_paths.hpp"
#include "env/variables.h"
#include "profile/node_gpus.hpp"
#include "profile/python/job_python.hpp"
#include "profile/python/python_install.hpp"
#include "profile/site_library.hpp"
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

std::string release_of_nvcc(const Path& nvcc) {
    const auto toolkit = find_toolkit(nvcc);
    const auto version = toolkit ? toolkit_version_in_files(*toolkit) : std::nullopt;
    return version ? version->release() : "";
}

}  // namespace

JobDetails read_details(const Environment& job, const Strings& command) {
    JobDetails details;
    details.is_known = true;
    if (const auto nvcc = find_program("nvcc", job)) details.nvcc = {*nvcc, release_of_nvcc(*nvcc)};
    if (const auto compiler = nvcc_host_compiler(job))
        details.compiler = {*compiler, compiler_version_in_files(*compiler)};
    if (const Value nccl = lookup(job, site_nccl_variable)) details.nccl = {*nccl, nccl_release_in(*nccl)};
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
