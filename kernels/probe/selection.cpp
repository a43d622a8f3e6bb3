#include "probe/inventory.hpp"

#include <utility>

namespace gpuenv::probe {
namespace {

using health::Gpu;

template <typename Match>
std::optional<FoundGpu> first_match(const std::vector<FoundGpu>& targets, Match match) {
    const FoundGpu* found = find_first(targets, match);
    return found == nullptr ? std::optional<FoundGpu>() : *found;
}

/// CUDA gives a slice's UUID without saying that it is one, so the "GPU-" or "MIG-" is not compared.
bool same_uuid(const std::string& left, const std::string& right) {
    constexpr std::size_t prefix = 4;
    return left.size() > prefix && right.size() > prefix &&
           equal_ignoring_case(left.substr(prefix), right.substr(prefix));
}

std::optional<FoundGpu> by_uuid(const Inventory& inventory, const std::string& uuid) {
    const auto match = [&](const FoundGpu& target) { return same_uuid(target.gpu.uuid, uuid); };
    const auto board = first_match(inventory.boards, match);
    return board ? board : first_match(inventory.slices, match);
}

std::vector<DetectedGpu> as_slurm_detects(const Inventory& inventory) {
    std::vector<DetectedGpu> detected;
    for (const FoundGpu& board : inventory.boards) {
        const auto slices = std::ranges::count(inventory.slices, board.board, &FoundGpu::board);
        detected.push_back({.minor = board.minor,
                            .name = board.gpu.name,
                            .is_divided = board.is_divided,
                            .slices = static_cast<int>(slices)});
    }
    return detected;
}

CheckOutcome missing_from(const Inventory& inventory) {
    const auto lost = first_match(inventory.boards, [](const FoundGpu& board) { return board.problem.has_value(); });
    if (lost) return *lost->problem;
    return {Status::failed,
            fmt::format("it is not in the driver's list of GPUs, which has {}", inventory.boards.size())};
}

FoundGpu by_number(const Gpu& wanted, const Numbering& numbering, const Inventory& from_nvml) {
    // NVML may be missing, or a cgroup may hide GPUs from it. Neither changes the kernel's list.
    const Inventory from_kernel = list_from_kernel();
    const bool nvml_sees_all = from_nvml.boards.size() >= from_kernel.boards.size();
    const Inventory& all = nvml_sees_all ? from_nvml : from_kernel;
    const int number = parse_number(wanted.label).value_or(0);
    // With no list at all, CUDA is asked for it by its place in PCI order.
    if (all.boards.empty()) return {.gpu = wanted, .ordinal = number};

    const GpuIdentity identity = identify_gpu(numbering, as_slurm_detects(all), number);
    if (!identity.doubt.empty()) {
        return {.gpu = wanted,
                .problem = CheckOutcome{.status = Status::skipped,
                                        .message = "gpuenv cannot tell which GPU this is: " + identity.doubt,
                                        .cause = Reason::could_not_run}};
    }
    if (!identity.place) return {.gpu = wanted, .problem = missing_from(all)};
    FoundGpu found = all.boards.at(*identity.place);
    if (nvml_sees_all) return found;
    found.ordinal = static_cast<int>(*identity.place);
    if (from_nvml.boards.empty()) return found;
    return first_match(from_nvml.boards, [&](const FoundGpu& board) { return board.gpu.bus == found.gpu.bus; })
        .value_or(FoundGpu{.gpu = wanted, .problem = missing_from(from_nvml)});
}

FoundGpu find_listed(const Gpu& wanted, const Numbering& numbering, const Inventory& from_nvml) {
    FoundGpu unlisted{wanted};
    if (!from_nvml.boards.empty()) unlisted.problem = missing_from(from_nvml);
    FoundGpu target = wanted.uuid.empty() ? by_number(wanted, numbering, from_nvml)
                                          : by_uuid(from_nvml, wanted.uuid).value_or(unlisted);
    target.gpu.label = wanted.label;
    target.gpu.deferred = false;
    return target;
}

std::vector<FoundGpu> whole_node(const Inventory& from_nvml, const Numbering& numbering, int at_least) {
    std::vector<FoundGpu> targets;
    for (const std::size_t place : scheduled_gpus(numbering, as_slurm_detects(from_nvml))) {
        const FoundGpu& board = from_nvml.boards.at(place);
        const std::size_t before = targets.size();
        for (FoundGpu slice : from_nvml.slices) {
            slice.gpu.label += fmt::format(".{}", targets.size() - before);
            if (slice.board == board.board) targets.push_back(slice);
        }
        if (targets.size() == before && !board.is_divided) targets.push_back(board);
    }
    const std::size_t found = targets.size();
    for (int number = 0; std::ssize(targets) < at_least; ++number) {
        if (has_any(targets, [&](const FoundGpu& target) { return target.gpu.label == std::to_string(number); }))
            continue;
        targets.push_back({.gpu = {std::to_string(number)}, .ordinal = number});
        if (!from_nvml.boards.empty())
            targets.back().problem = {Status::failed,
                                      fmt::format("Slurm expects {} GPUs, and the driver found {}", at_least, found)};
    }
    return targets;
}

}  // namespace

std::vector<FoundGpu> select_gpus(const health::ProbeRequest& request, const Inventory& from_nvml) {
    if (request.scope == health::ProbeRequest::Scope::node)
        return whole_node(from_nvml, request.numbering, request.at_least);
    std::vector<FoundGpu> targets;
    targets.reserve(request.gpus.size());
    for (const Gpu& wanted : request.gpus) targets.push_back(find_listed(wanted, request.numbering, from_nvml));
    return targets;
}

std::string choose_visible(std::vector<FoundGpu>& targets) {
    const bool has_board = has_any(targets, [](auto& target) { return !target.problem && !target.gpu.is_slice(); });
    Strings names;
    for (FoundGpu& target : targets) {
        const auto place = std::exchange(target.ordinal, std::nullopt);
        if (target.problem) continue;
        target.gpu.deferred = target.gpu.is_slice() && (has_board || !names.empty());
        if (target.gpu.deferred) continue;
        target.ordinal = static_cast<int>(names.size());
        names.push_back(target.gpu.uuid.empty() ? std::to_string(place.value_or(0)) : target.gpu.uuid);
    }
    return join(names, ",");
}

void match_with_cuda(std::vector<FoundGpu>& targets, const std::vector<FoundGpu>& from_cuda) {
    for (FoundGpu& target : targets) {
        if (!target.ordinal) continue;
        const auto seen = first_match(from_cuda, [&](const FoundGpu& other) {
            return target.gpu.uuid.empty() ? other.ordinal == target.ordinal
                                           : same_uuid(other.gpu.uuid, target.gpu.uuid);
        });
        target.ordinal = seen ? seen->ordinal : std::nullopt;
        if (!seen) target.problem = {Status::failed, "CUDA does not show it"};
        if (seen && target.own == nullptr) {
            target.gpu = {.label = target.gpu.label,
                          .uuid = target.gpu.uuid.empty() ? seen->gpu.uuid : target.gpu.uuid,
                          .name = seen->gpu.name,
                          .bus = seen->gpu.bus};
        }
    }
}

std::vector<FoundGpu> match_with_nvml(std::vector<FoundGpu> from_cuda, const Inventory& from_nvml) {
    for (FoundGpu& target : from_cuda) {
        auto known = by_uuid(from_nvml, target.gpu.uuid);
        if (!known) continue;
        known->gpu.label = target.gpu.label;
        known->ordinal = target.ordinal;
        target = *known;
    }
    return from_cuda;
}

std::vector<FoundGpu> keep_chosen(std::vector<FoundGpu> visible, const Strings& chosen) {
    const auto is_named = [](const FoundGpu& found, const std::string& name) {
        return parse_number(name) ? parse_number(name) == found.ordinal
                                  : lowercase(found.gpu.uuid).starts_with(lowercase(name));
    };
    for (const std::string& name : chosen) {
        if (std::ranges::count_if(visible, [&](const FoundGpu& found) { return is_named(found, name); }) == 1) continue;
        throw StopCheck(
            Status::skipped,
            fmt::format("{} does not name exactly one of the {} GPUs that CUDA shows", quote(name), visible.size()),
            Reason::no_such_gpu);
    }
    std::erase_if(visible, [&](const FoundGpu& found) {
        return !chosen.empty() && !has_any(chosen, [&](const std::string& name) { return is_named(found, name); });
    });
    return visible;
}

}  // namespace gpuenv::probe
