#include "record/packages.hpp"

#include <array>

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

}  // namespace

Strings package_entries(const Path& directory) {
    Strings entries;
    for (const Path& entry :
         matching_entries(directory, directory.filename() == "conda-meta" ? "*.json" : "*.dist-info"))
        entries.push_back(entry.filename());
    return entries;
}

void add_packages(const Strings& entries, TextMap& packages) {
    for (const std::string& entry : entries) {
        // conda's names end with the build.
        const std::string stem = entry.substr(0, entry.rfind(entry.ends_with(".json") ? '-' : '.'));
        const std::size_t dash = stem.rfind('-');
        std::string name = lowercase(stem.substr(0, dash));
        std::replace(name.begin(), name.end(), '_', '-');
        if (dash != std::string::npos && is_worth_recording(name) && packages.size() < packages_limit)
            packages.emplace(name, stem.substr(dash + 1));
    }
}

}  // namespace gpuenv
