#pragma once

#include "slurm/gpu_numbering.hpp"
#include "slurm/slurm_files.hpp"

namespace gpuenv {

/// What Slurm's files say of one node's GPUs.
struct NodeGres {
    /// Slurm may set CUDA_VISIBLE_DEVICES for any vendor's GPUs.
    enum class Vendor { unknown, nvidia, other };

    Numbering numbering;
    Vendor vendor = Vendor::unknown;
};

NodeGres read_node_gres(const std::vector<SlurmLine>& slurm_conf, const std::vector<SlurmLine>& gres_conf,
                        const std::string& node);

/// The number of GPUs that slurm.conf gives a node.
int count_declared_gpus(const std::vector<SlurmLine>& slurm_conf, const std::string& node);

/// The number of GPUs in a list such as "gpu:a100:4(S:0-1),shard:8".
int count_gpus(std::string_view gres);

}  // namespace gpuenv
