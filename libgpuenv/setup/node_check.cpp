#include "setup/node_check.hpp"

namespace gpuenv::setup {

NodeReport check_node(const Config& config, const Environment& environment) {
    const SlurmSite slurm(environment);
    NodeReport report;
    check_profiles(config, slurm, environment, report);
    check_slurm(config, slurm, report);
    check_pyxis(slurm, environment, report);
    check_gate(config, slurm, report);
    check_ownership(config, slurm, report);
    return report;
}

}  // namespace gpuenv::setup
