#include "health/local_gpus.hpp"

#include "health/probe_run.hpp"

namespace gpuenv::health {

std::vector<Gpu> local_gpus(const GateSettings& settings, const Environment& environment) {
    ProbeRequest request;
    request.library_path = settings.library_path.value_or(Strings());
    std::vector<Gpu> all = run_probe(request, {environment, Seconds(15)}).report.gpus;
    const Strings visible = split(text_of(environment, "CUDA_VISIBLE_DEVICES"), ',');
    std::vector<Gpu> own = all;
    std::erase_if(own, [&](const Gpu& gpu) { return !contains(visible, gpu.label) && !contains(visible, gpu.uuid); });
    return own.empty() ? all : own;
}

}  // namespace gpuenv::health
