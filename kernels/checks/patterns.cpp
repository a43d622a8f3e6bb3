#include "checks/patterns.hpp"

#include <fmt/ranges.h>

#include <random>
#include <set>

namespace gpuenv::probe {
namespace {

device::Pattern pattern_of(const Buffer& filled, u64 seed, bool inverse) {
    return {filled.address, seed, inverse ? ~0ULL : 0};
}

}  // namespace

u64 fresh_seed() {
    std::random_device source;
    return static_cast<u64>(source()) << 32U | source();
}

void fill(const Device& gpu, const Buffer& buffer, u64 seed, bool inverse) {
    gpu.launch("fill_memory", buffer.size / pattern_unit, 0, buffer.address, pattern_of(buffer, seed, inverse));
}

Verifier::Verifier(const Device& gpu) : gpu_(gpu), mismatches_(gpu.allocate(sizeof(device::Mismatches))) {
    gpu.clear(mismatches_);
}

void Verifier::verify(const Buffer& buffer, const Buffer& filled, u64 seed, bool inverse) const {
    gpu_.launch("verify_memory", buffer.size / pattern_unit, 0, buffer.address, pattern_of(filled, seed, inverse),
                mismatches_.address);
}

void Verifier::require_clean(std::string_view context) const {
    const auto found = gpu_.read<device::Mismatches>(mismatches_).front();
    if (found.count == 0) return;
    std::set<u64> others(found.addresses, found.addresses + std::min<u64>(found.count, device::samples_kept));
    others.erase(~found.lowest_inverted);
    throw StopCheck(
        Status::failed,
        fmt::format("{}{} word{} read back wrong{}, first at {:#x} ({}bits {:#x})",
                    found.count >= device::counting_limit ? "at least " : "", found.count, found.count == 1 ? "" : "s",
                    context, ~found.lowest_inverted,
                    others.empty() ? "" : fmt::format("also {:#x}; ", fmt::join(others, ", ")), found.bits));
}

std::size_t sample_size(const Device& gpu, std::size_t wanted) {
    return std::max<std::size_t>(std::min(wanted, gpu.free_memory() / 8) / pattern_unit, 1) * pattern_unit;
}

double best_speed(const Device& gpu, double bytes, const std::function<void()>& queue_work) {
    return bytes / std::min({gpu.time(queue_work), gpu.time(queue_work), gpu.time(queue_work)}) / 1e9;
}

}  // namespace gpuenv::probe
