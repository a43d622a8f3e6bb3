#include "gate/allocation.hpp"

namespace gpuenv::gate {
namespace {

bool names_a_share(std::string_view text) {
    return mentions(lowercase(text), "shard") || mentions(lowercase(text), "mps");
}

}  // namespace

std::vector<health::Gpu> allocated_gpus(const Environment& environment) {
    const Strings visible = split(text_of(environment, "CUDA_VISIBLE_DEVICES"), ',');
    const bool other_vendor = environment.contains("ROCR_VISIBLE_DEVICES") || environment.contains("ZE_AFFINITY_MASK");
    if (visible.empty() && other_vendor) return {};

    Strings numbers = split(text_of(environment, "SLURM_JOB_GPUS"), ',');
    if (numbers.empty()) numbers = visible;
    std::vector<health::Gpu> gpus;
    for (std::size_t i = 0; i < numbers.size(); ++i) {
        // Slurm gives UUIDs for MIG slices and, in new releases, for whole GPUs.
        const std::string id = visible.size() == numbers.size() ? visible[i] : numbers[i];
        const bool is_uuid = id.starts_with("GPU-") || id.starts_with("MIG-");
        const health::Gpu gpu{parse_number(numbers[i]) ? numbers[i] : std::to_string(i), is_uuid ? id : ""};
        const bool repeated = has_any(gpus, [&](auto& other) { return other.label == gpu.label; });
        if (!repeated && (is_uuid || parse_number(numbers[i]))) gpus.push_back(gpu);
    }
    return gpus;
}

bool may_share_gpus(const SlurmSite& slurm, const std::string& job) {
    // Nothing in a prolog's environment tells, so slurmctld is asked, but only on a cluster that shares GPUs at all.
    if (!names_a_share(slurm.setting("grestypes"))) return false;
    const auto request = slurm.ask({"squeue", "--noheader", "--states=all", "--jobs=" + job,
                                    "--Format=tres-per-job:|,tres-per-node:|,tres-per-socket:|,tres-per-task:|"});
    return !request || names_a_share(*request);
}

}  // namespace gpuenv::gate
