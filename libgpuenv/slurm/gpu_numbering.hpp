#pragma once

#include <vector>

namespace gpuenv {

/// How Slurm's GPU numbers map to devices.
struct Numbering {
    enum class Sorting { as_listed, by_bus, by_minor };

    std::vector<int> minors;               ///< The N of each /dev/nvidiaN in gres.conf. Empty means every GPU.
    Sorting sorting = Sorting::as_listed;  ///< AutoDetect sorts them. With no list, they are in PCI order.
};

}  // namespace gpuenv
