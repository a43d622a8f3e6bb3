#include "gpu/package_builds.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace gpuenv {

namespace {

/// By what each release on PyPI was built for.
std::string torch_for(const GpuTarget& target) {
    const int major = best_cuda_major(target);
    const bool before_volta = has_any(target.archs, [](auto& arch) { return arch.number < 70; });
    if (major <= 10) return "torch==1.12.1";
    if (major == 11) return "torch==2.0.1";
    if (before_volta) return "torch==2.6.0";
    return major == 12 ? "torch==2.10.0" : "--upgrade torch";
}

}  // namespace

std::string pip_arguments_for(const std::string& framework, const GpuTarget& target) {
    const int major = best_cuda_major(target);
    const TextMap builds{
        {"torch", torch_for(target)},
        {"jax", major >= 12 ? fmt::format("--upgrade 'jax[cuda{}]'", major) : "'jax[cuda11_pip]==0.4.25'"},
        {"tensorflow", major >= 12 ? "--upgrade 'tensorflow[and-cuda]'" : "'tensorflow[and-cuda]==2.14.1'"},
        {"cupy", fmt::format("cupy-cuda{}x", major)}};
    return builds.at(framework);
}

CondaBuild conda_build_for(const std::string& framework, const GpuTarget& target) {
    const int major = std::min(best_cuda_major(target), 12);
    const TextMap names{{"torch", "pytorch"}, {"jax", "jaxlib"}};
    return {fmt::format("{}=*=cuda{}*", names.contains(framework) ? names.at(framework) : framework, major),
            fmt::format("{}.9", major)};
}

std::optional<Version> cudnn_dropping(const GpuArch& gpu) {
    return gpu.number < 75 ? std::optional(Version{9, 11}) : std::nullopt;
}

std::string nvcc_wheel(const std::optional<Version>& cuda) {
    return cuda && cuda->major >= 13 ? "nvidia-cuda-nvcc" : "nvidia-cuda-nvcc-cu12";
}

}  // namespace gpuenv
