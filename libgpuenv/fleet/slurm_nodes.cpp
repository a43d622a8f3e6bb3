#include "fleet/slurm_nodes.hpp"

#include <cstring>

#include "base/error.hpp"
#include "slurm/gres.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv::fleet {

std::vector<SlurmNode> ask_for_gpu_nodes(const SlurmSite& slurm) {
    // Without --Node, sinfo gives alike nodes one row, and is much faster on a large cluster.
    const auto rows = slurm.table({"sinfo", "--noheader", "--all"}, {"%N", "%G", "%T", "%H", "%E"});
    if (rows.empty())
        throw Error(Exit::unchecked, "Slurm did not list any node; check that `sinfo` works on this machine");
    std::vector<SlurmNode> nodes;
    for (const Strings& row : rows) {
        const int gpus = count_gpus(row[1]);
        if (gpus == 0) continue;
        for (const std::string& name : expand_hostlist(row[0]))
            nodes.push_back(
                {.name = name, .gpus = gpus, .state = row[2], .reason = row[4], .reason_time = seconds_in(row[3])});
    }
    std::sort(nodes.begin(), nodes.end(), [](const SlurmNode& left, const SlurmNode& right) {
        return strverscmp(left.name.c_str(), right.name.c_str()) < 0;
    });
    const auto is_same = [](const SlurmNode& left, const SlurmNode& right) { return left.name == right.name; };
    nodes.erase(std::unique(nodes.begin(), nodes.end(), is_same), nodes.end());
    return nodes;
}

}  // namespace gpuenv::fleet
