#pragma once

#include "slurm/gpu_numbering.hpp"
#include "slurm/slurm_files.hpp"

namespace gpuenv {

/// What Slurm's files say of one node's GPUs.
struct NodeGres {
    Numbering numbering;
    bool is_other_vendor = false;  ///< AMD's or Intel's, for which Slurm may set CUDA_VISIBLE_DEVICES all the same.
    bool lists_slices = false;     ///< MIG slices by hand, whose numbers are not those of GPUs.
};

NodeGres read_node_gres(const std::vector<SlurmLine>& slurm_conf, const std::vector<SlurmLine>& gres_conf,
                        const std::string& node);

/// The number of GPUs in a list such as "gpu:a100:4(S:0-1),shard:8".
int count_gpus(std::string_view gres);

}  // namespace gpuenv
