#pragma once

#include "base/text.hpp"
#include "fleet/fleet.hpp"

namespace gpuenv::fleet {

/// Text for an element or for an attribute in quotes. Everything that comes from Slurm or from a report passes here.
inline std::string html(std::string_view text) {
    std::string escaped;
    for (const char c : printable(text)) {
        if (mentions("<>&\"'", {&c, 1})) {
            escaped += "&#" + std::to_string(c) + ';';
        } else {
            escaped += c;
        }
    }
    return escaped;
}

// The page's charts, each an <svg> element.

struct PlacedGpu {
    const Node* node;
    const gate::GpuReport* gpu;

    [[nodiscard]] double bandwidth() const { return gpu->bandwidth; }
};

/// How many of one model's GPUs have each bandwidth. Each of `gpus` has one.
std::string spread_chart(const std::vector<PlacedGpu>& gpus, const Fleet& fleet);

/// The median bandwidth of one model on each day, and that of each of `outliers`.
std::string bandwidth_chart(const std::vector<PlacedGpu>& gpus, const std::vector<PlacedGpu>& outliers,
                            const Fleet& fleet);

/// How many GPUs and nodes began to fail on each day.
std::string breakdown_chart(const Fleet& fleet);

}  // namespace gpuenv::fleet
