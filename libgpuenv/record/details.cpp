#include "record/record.hpp"

#include "env/search_paths.hpp"
#include "env/variables.h"
#include "profile/node_gpus.hpp"
#include "profile/python/job_python.hpp"
#include "profile/python/python_install.hpp"
#include "profile/site_library.hpp"
#include "profile/toolchain/host_compiler.hpp"
#include "record/packages.hpp"

namespace gpuenv {
namespace {

TextMap packages_of(const PythonInstall& python) {
    TextMap packages;
    for (const PackageDirectory& directory : python.directories)
        add_packages(package_entries(directory.path), packages);
    add_packages(package_entries(python.prefix / "conda-meta"), packages);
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
