#include "gate/allocation.hpp"

#include "slurm/hostlist.hpp"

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

NodeGres own_gres(const SlurmSite& slurm, const Environment& environment) {
    const std::string node = own_node_name(environment);
    NodeGres gres = read_node_gres(slurm.conf_lines(), read_slurm_settings(slurm.gres_conf()), node);
    // Asking for the release would cost each job a process. A prolog has this variable from 23.02.
    if (environment.contains("SLURM_JOB_START_TIME")) {
        gres.numbering.slices_come_last = true;
    } else if (const SlurmRelease older = SlurmRelease::before_23_02;
               gres.numbering != read_node_gres(read_slurm_settings(slurm.conf(), older),
                                                read_slurm_settings(slurm.gres_conf(), older), node)
                                     .numbering) {
        gres.numbering.doubt =
            "a nested Include in Slurm's files names a file that is in two directories; give its whole path";
    }
    // One AutoDetect line often stands for all nodes, whatever they have.
    const bool has_amd_driver_only = is_present("/dev/kfd") && !is_dir("/sys/module/nvidia");
    const auto has_nvidia_file = [](const GresDevice& device) { return device.minor >= 0; };
    if (has_amd_driver_only && !has_any(gres.numbering.devices, has_nvidia_file)) gres.vendor = NodeGres::Vendor::other;
    return gres;
}

Strings nodes_checked_together(const SlurmSite& slurm, const Environment& environment) {
    Strings lists{lookup(environment, "SLURM_JOB_NODELIST").value_or(text_of(environment, "SLURM_NODELIST"))};
    if (lists.front().empty()) {
        for (const SlurmLine& line : slurm.conf_lines()) lists.push_back(text_of(line, "nodename"));
    }
    return expand_hostlist(join(lists, ","));
}

bool may_share_gpus(const SlurmSite& slurm, const std::string& job) {
    // Nothing in a prolog's environment tells, so slurmctld is asked, but only on a cluster that shares GPUs at all.
    if (!names_a_share(slurm.setting("grestypes"))) return false;
    const auto request = slurm.ask({"squeue", "--noheader", "--states=all", "--jobs=" + job,
                                    "--Format=tres-per-job:|,tres-per-node:|,tres-per-socket:|,tres-per-task:|"});
    return !request || names_a_share(*request);
}

Strings names_in_slurm(const SlurmSite& slurm, const Environment& environment) {
    const std::string name = own_node_name(environment);
    if (environment.contains("SLURMD_NODENAME")) return {name};
    const Strings aliases = words(slurm.ask({"scontrol", "show", "aliases", name}).value_or(""), "\n");
    return aliases.empty() ? Strings{name} : aliases;
}

}  // namespace gpuenv::gate
