#include "probe/selection.hpp"

#include <functional>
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

bool is_left_out(const FoundGpu& board, const Numbering& numbering) {
    return !numbering.minors.empty() && board.minor && !contains(numbering.minors, *board.minor);
}

std::optional<FoundGpu> by_number(std::vector<FoundGpu> boards, const Numbering& numbering, const std::string& label) {
    const auto number = static_cast<std::size_t>(parse_number(label).value_or(0));
    if (!numbering.minors.empty() && numbering.sorting == Numbering::Sorting::as_listed) {
        if (number >= numbering.minors.size()) return std::nullopt;
        return first_match(boards, [&](const FoundGpu& board) { return board.minor == numbering.minors[number]; });
    }
    std::erase_if(boards, [&](const FoundGpu& board) { return is_left_out(board, numbering); });
    if (numbering.sorting == Numbering::Sorting::by_minor) {
        std::stable_sort(boards.begin(), boards.end(),
                         [](auto& left, auto& right) { return left.minor < right.minor; });
    }
    return number < boards.size() ? boards[number] : std::optional<FoundGpu>();
}

/// For a number that NVML cannot place, as when it is missing or a cgroup hides GPUs from it.
std::optional<FoundGpu> by_kernels_number(const Inventory& from_nvml, const Numbering& numbering,
                                          const std::string& label) {
    const Inventory from_kernel = list_from_kernel();
    if (from_kernel.boards.size() <= from_nvml.boards.size()) return std::nullopt;
    auto listed = by_number(from_kernel.boards, numbering, label);
    if (!listed || from_nvml.boards.empty()) return listed;
    return first_match(from_nvml.boards, [&](const FoundGpu& board) { return board.gpu.bus == listed->gpu.bus; });
}

FoundGpu find_listed(const Gpu& wanted, const Numbering& numbering, const Inventory& from_nvml) {
    auto found =
        wanted.uuid.empty() ? by_kernels_number(from_nvml, numbering, wanted.label) : by_uuid(from_nvml, wanted.uuid);
    if (!found && wanted.uuid.empty()) found = by_number(from_nvml.boards, numbering, wanted.label);
    FoundGpu target = found.value_or(FoundGpu{wanted});
    if (!found && !from_nvml.boards.empty()) {
        const auto lost = first_match(from_nvml.boards, [](const FoundGpu& board) { return !board.problem.empty(); });
        target.problem =
            lost ? lost->problem
                 : fmt::format("it is not in the driver's list of GPUs, which has {}", from_nvml.boards.size());
    }
    // Without NVML, CUDA is asked for it by its place in PCI order.
    if (target.gpu.uuid.empty()) target.ordinal = parse_number(target.gpu.label);
    target.gpu.label = wanted.label;
    target.gpu.deferred = false;
    return target;
}

/// An admin may have left a bad GPU out of gres.conf. One of those that is lost cannot tell its minor number.
std::vector<FoundGpu> scheduled_boards(std::vector<FoundGpu> boards, const Numbering& numbering) {
    if (numbering.minors.empty()) return boards;
    std::erase_if(boards, [&](const FoundGpu& board) { return is_left_out(board, numbering); });
    const auto is_known = [](const FoundGpu& board) { return board.minor.has_value(); };
    if (std::count_if(boards.begin(), boards.end(), is_known) >= std::ssize(numbering.minors))
        std::erase_if(boards, std::not_fn(is_known));
    return boards;
}

std::vector<FoundGpu> whole_node(const Inventory& from_nvml, const Numbering& numbering, int at_least) {
    std::vector<FoundGpu> targets;
    for (const FoundGpu& board : scheduled_boards(from_nvml.boards, numbering)) {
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
            targets.back().problem = fmt::format("Slurm expects {} GPUs, and the driver found {}", at_least, found);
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
    const bool has_board =
        has_any(targets, [](auto& target) { return target.problem.empty() && !target.gpu.is_slice(); });
    Strings names;
    for (FoundGpu& target : targets) {
        const auto place = std::exchange(target.ordinal, std::nullopt);
        if (!target.problem.empty()) continue;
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
        if (!seen) target.problem = "CUDA does not show it";
        if (seen && target.own == nullptr) {
            target.gpu = {target.gpu.label, target.gpu.uuid.empty() ? seen->gpu.uuid : target.gpu.uuid, seen->gpu.name,
                          seen->gpu.bus};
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

}  // namespace gpuenv::probe
