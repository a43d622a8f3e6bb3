#include "checks/passive.hpp"

#include "health/history.hpp"

namespace gpuenv::probe {

std::optional<double> Board::among_siblings(double (*read)(const Nvml&, nvmlDevice_t)) const {
    std::vector<double> values;
    for (nvmlDevice_t sibling : siblings) {
        try {
            values.push_back(read(nvml, sibling));
        } catch (const StopCheck&) {
            continue;
        }
    }
    return values.empty() ? std::optional<double>() : health::median(values);
}

}  // namespace gpuenv::probe
