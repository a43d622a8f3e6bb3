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

bool Board::is_joined_to_cpu() const {
    constexpr FieldId c2c_link_count{170, 0};
    return nvml.fields(handle, {c2c_link_count})[c2c_link_count] > 0;
}

}  // namespace gpuenv::probe
