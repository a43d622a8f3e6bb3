#include "slurm/gpu_numbering.hpp"

#include <fmt/format.h>

#include <numeric>
#include <tuple>

#include "base/text.hpp"

namespace gpuenv {
namespace {

using Places = std::vector<std::size_t>;
using DetectedGpus = std::vector<DetectedGpu>;

constexpr const char* slice_without_uuid =
    "it is a MIG slice, and Slurm did not give its UUID; set AutoDetect=nvml in gres.conf";

Places in_pci_order(const DetectedGpus& gpus) {
    Places places(gpus.size());
    std::iota(places.begin(), places.end(), 0);
    return places;
}

/// A lost GPU keeps its place, which is the best guess at its number.
Places in_file_order(const DetectedGpus& gpus, Places places) {
    const auto minor = [&](std::size_t place) { return gpus[place].minor.value_or(static_cast<int>(place)); };
    std::stable_sort(places.begin(), places.end(), [&](auto left, auto right) { return minor(left) < minor(right); });
    return places;
}

std::optional<std::size_t> with_minor(const DetectedGpus& gpus, int minor) {
    const DetectedGpu* found = find_first(gpus, [&](const DetectedGpu& gpu) { return gpu.minor == minor; });
    return found == nullptr ? std::optional<std::size_t>() : found - gpus.data();
}

/// Slurm looks for the type in the model's name, which it writes in lower case and with underscores.
bool is_of_type(const DetectedGpu& gpu, const std::string& type) {
    return !gpu.minor || mentions(lowercase(join(words(gpu.name), "_")), type);
}

bool uses_mig(const DetectedGpus& gpus) {
    return has_any(gpus, [](const DetectedGpu& gpu) { return gpu.is_divided; });
}

/// The GPUs that AutoDetect matches with the node's GRES, in Slurm's order. For a node without MIG.
Places detected_order(const Numbering& numbering, const DetectedGpus& gpus) {
    std::vector<GresDevice> wanted = numbering.devices;
    std::stable_sort(wanted.begin(), wanted.end(), [](auto& left, auto& right) {
        return std::pair(left.minor >= 0, left.type.size()) > std::pair(right.minor >= 0, right.type.size());
    });
    const Places by_file = in_file_order(gpus, in_pci_order(gpus));
    Places matched;
    Places only_listed;  // Slurm keeps a file whose GPU is of another type, but knows nothing of its PCI address.
    for (const GresDevice& device : wanted) {
        const std::size_t* place = find_first(by_file, [&](std::size_t other) {
            if (contains(matched, other) || contains(only_listed, other)) return false;
            if (device.minor < 0) return is_of_type(gpus[other], device.type);
            return gpus[other].minor == device.minor || (!gpus[other].minor && !with_minor(gpus, device.minor));
        });
        if (place != nullptr) (is_of_type(gpus[*place], device.type) ? matched : only_listed).push_back(*place);
    }
    // Slurm would not start jobs on a node whose GRES do not match, so it has taken them all in some other way.
    if (wanted.empty() || matched.size() + only_listed.size() < wanted.size())
        std::tie(matched, only_listed) = std::pair(by_file, Places());
    std::sort(matched.begin(), matched.end());
    for (const std::size_t place : in_file_order(gpus, only_listed)) matched.push_back(place);
    return numbering.order == Numbering::Order::by_bus ? matched : in_file_order(gpus, matched);
}

/// What AutoDetect=nvml gives each number on a node with MIG: a whole GPU's place, or nothing for a slice.
std::vector<std::optional<std::size_t>> order_with_slices(const DetectedGpus& gpus, bool slices_come_last) {
    // Slurm sorts by file, and then by a rank. A whole GPU's rank is its place. In 22.05, a slice's is its place in its
    // GPU.
    std::vector<std::pair<std::size_t, std::optional<std::size_t>>> ranked;
    for (const std::size_t place : in_file_order(gpus, in_pci_order(gpus))) {
        const DetectedGpu& gpu = gpus[place];
        if (!gpu.is_divided || (slices_come_last && gpu.slices == 0)) ranked.emplace_back(place, place);
        for (int slice = 0; slice < gpu.slices; ++slice)
            ranked.emplace_back(slices_come_last ? gpus.size() : slice, std::nullopt);
    }
    std::stable_sort(ranked.begin(), ranked.end(), [](auto& left, auto& right) { return left.first < right.first; });
    std::vector<std::optional<std::size_t>> order;
    order.reserve(ranked.size());
    for (const auto& entry : ranked) order.push_back(entry.second);
    return order;
}

GpuIdentity identify_among_slices(const Numbering& numbering, const DetectedGpus& gpus, std::size_t number) {
    Places candidates;
    for (const bool slices_come_last : {true, numbering.slices_come_last}) {
        const auto order = order_with_slices(gpus, slices_come_last);
        if (!numbering.devices.empty() && numbering.devices.size() != order.size()) continue;
        if (number < order.size() && order[number] && !contains(candidates, *order[number]))
            candidates.push_back(*order[number]);
    }
    if (candidates.size() == 1) return {candidates.front()};
    return {.doubt = "the node has both MIG slices and whole GPUs, and Slurm gave only a number"};
}

GpuIdentity identify_listed(const Numbering& numbering, const DetectedGpus& gpus, std::size_t number) {
    if (number >= numbering.devices.size()) return {.doubt = "gres.conf lists fewer GPUs than Slurm has"};
    const GresDevice& device = numbering.devices[number];
    if (device.kind == GresDevice::Kind::whole) return {with_minor(gpus, device.minor)};
    return {.doubt = device.kind == GresDevice::Kind::slice ? slice_without_uuid
                                                            : "its file in gres.conf is not /dev/nvidiaN"};
}

}  // namespace

GpuIdentity identify_gpu(const Numbering& numbering, const DetectedGpus& gpus, int number) {
    using Order = Numbering::Order;
    const auto index = static_cast<std::size_t>(number);
    if (!numbering.doubt.empty()) return {.doubt = numbering.doubt};
    if (numbering.order == Order::as_listed) return identify_listed(numbering, gpus, index);
    if (numbering.order == Order::by_bus && uses_mig(gpus)) return identify_among_slices(numbering, gpus, index);
    const bool all_orders_agree = !uses_mig(gpus) && in_file_order(gpus, in_pci_order(gpus)) == in_pci_order(gpus);
    if (numbering.order == Order::unknown && !all_orders_agree)
        return {.doubt = "gres.conf does not list this node's GPUs"};
    const Places order = detected_order(numbering, gpus);
    if (index >= order.size()) return {};
    if (numbering.devices.size() > gpus.size()) {
        return {.doubt = fmt::format("Slurm numbered {} GPUs, but the driver now has {}", numbering.devices.size(),
                                     gpus.size())};
    }
    return {order[index]};
}

Places scheduled_gpus(const Numbering& numbering, const DetectedGpus& gpus) {
    Places places = in_pci_order(gpus);
    if (!numbering.doubt.empty() || numbering.order == Numbering::Order::unknown) return places;
    if (numbering.order != Numbering::Order::as_listed) {
        const Places detected = uses_mig(gpus) ? places : detected_order(numbering, gpus);
        std::erase_if(places, [&](std::size_t place) { return !contains(detected, place); });
        return places;
    }
    // A listed file that no GPU has may be that of a lost GPU, which cannot tell its number.
    const auto may_be = [&](const GresDevice& device, const DetectedGpu& gpu) {
        if (device.minor >= 0) return gpu.minor ? gpu.minor == device.minor : !with_minor(gpus, device.minor);
        return device.kind == GresDevice::Kind::unknown || (device.kind == GresDevice::Kind::slice && gpu.is_divided);
    };
    std::erase_if(places, [&](std::size_t place) {
        return !has_any(numbering.devices, [&](const GresDevice& device) { return may_be(device, gpus[place]); });
    });
    return places;
}

}  // namespace gpuenv
