#include "checks/active.hpp"

#include <fmt/format.h>

namespace gpuenv::probe {
namespace {

constexpr double share_required = 0.95;
constexpr std::size_t beyond_any_cache = std::size_t{1} << 30U;

}  // namespace

Sweep run_sweep(const Device& gpu, const std::vector<Buffer>& buffers) {
    Verifier verifier(gpu, buffers.front());
    const u64 seed = fresh_seed();
    // A pass goes over all of it before the next starts, so that the caches hold none of it and aliases overwrite each
    // other.
    const auto pass = [&](const auto& queue) { return gpu.time([&] { std::ranges::for_each(buffers, queue); }); };
    Sweep sweep;
    for (const Buffer& buffer : buffers) sweep.bytes += static_cast<double>(buffer.size);
    sweep.to_write = pass([&](const Buffer& buffer) { fill(gpu, buffer, {buffer.address, seed, 0}); });
    sweep.to_invert =
        pass([&](const Buffer& buffer) { verifier.verify_and_invert(buffer, {buffer.address, seed, 0}); });
    sweep.to_read = pass([&](const Buffer& buffer) { verifier.verify(buffer, {buffer.address, seed, ~0ULL}); });
    verifier.require_clean();
    return sweep;
}

double measure_copy(const Device& gpu, TestMemory& memory) {
    const auto buffers = memory.samples(beyond_any_cache);
    const Buffer& source = buffers.first;
    const Buffer& copy = buffers.second;
    const double one_way = best_copy_speed(gpu, source, gpu, copy, "", [&] {
        return gpu.time([&] {
            gpu.cuda().must(gpu.cuda().cuMemcpyDtoDAsync, copy.address, source.address, source.size, gpu.stream());
        });
    });
    return 2 * one_way;
}

CheckOutcome check_memory(const Device& gpu, TestMemory& memory, std::optional<Sweep>& sweep) {
    sweep = run_sweep(gpu, memory.all());
    const bool enough = memory.share_of_free() >= share_required;
    return {
        enough ? Status::passed : Status::warned,
        fmt::format("{:.0f} MiB read back correctly, {}{:.1f}% of the free memory", std::floor(sweep->bytes / 0x1p20),
                    enough ? "" : "but that is only ", 100 * memory.share_of_free()),
        {{"bytes", sweep->bytes}, {"share_of_free", memory.share_of_free()}, {"sweep_gb_per_s", sweep->gb_per_s()}}};
}

CheckOutcome check_memory_bandwidth(const Device& gpu, TestMemory& memory, const std::optional<Sweep>& sweep) {
    double speed = sweep ? sweep->plain_gb_per_s() : 0;
    // A sample is over in a moment, so one try could meet clocks that are still asleep.
    for (int attempt = 0; !sweep && attempt < 3; ++attempt) {
        const auto [first, second] = memory.samples(beyond_any_cache);
        speed = std::max(speed, run_sweep(gpu, {first, second}).plain_gb_per_s());
    }
    const double copying = measure_copy(gpu, memory);
    return {Status::passed,
            fmt::format("{:.0f} GB/s; the driver's copy reaches {:.0f}", speed, copying),
            {{"gb_per_s", speed}, {"copy_gb_per_s", copying}}};
}

}  // namespace gpuenv::probe
