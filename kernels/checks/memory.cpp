#include "checks/memory.hpp"

#include <fmt/format.h>

namespace gpuenv::probe {
namespace {

constexpr double share_required = 0.95;
constexpr std::size_t mebibyte = std::size_t{1} << 20U;
// Few enough for a fast start, and each short enough for a display's watchdog.
constexpr std::size_t largest_buffer = 8192 * mebibyte;

}  // namespace

Sweep::Sweep(const Device& gpu) : gpu_(gpu), verifier_(gpu), free_(std::max<std::size_t>(gpu.free_memory(), 1)) {
    if (gpu.attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0) {
        throw StopCheck(Status::skipped, "this GPU shares the host's memory, which other jobs need");
    }
    // The driver loads kernels and grows its tables from the same memory.
    const std::size_t wanted = free_ - std::min(free_ / 40, 256 * mebibyte);
    const std::size_t smallest = std::max(wanted / 1024, pattern_unit);
    for (std::size_t size = largest_buffer;
         (size = std::min(size, wanted - bytes_) / pattern_unit * pattern_unit) >= smallest;) {
        if (auto buffer = gpu.try_allocate(size)) {
            bytes_ += size;
            buffers_.push_back(std::move(*buffer));
        } else {
            size /= 2;
        }
    }
    if (buffers_.empty()) throw cannot_run("the GPU is busy: none of its memory could be allocated");
}

void Sweep::run(u64 seed) const {
    for (const bool inverse : {false, true}) {
        // All of it is written before any is read, so that the caches hold none of it and aliases overwrite each other.
        for (const Buffer& buffer : buffers_) fill(gpu_, buffer, seed, inverse);
        for (const Buffer& buffer : buffers_) verifier_.verify(buffer, buffer, seed, inverse);
    }
    verifier_.require_clean();
}

CheckOutcome check_memory(const Device& gpu) {
    const Sweep sweep(gpu);
    const auto bytes = static_cast<double>(sweep.bytes());
    const double seconds = gpu.time([&] { sweep.run(fresh_seed()); });
    const bool enough = sweep.share_of_free() >= share_required;
    return {
        enough ? Status::passed : Status::warned,
        fmt::format("{} MiB read back correctly, {}{:.1f}% of the free memory", sweep.bytes() / mebibyte,
                    enough ? "" : "but that is only ", 100 * sweep.share_of_free()),
        {{"bytes", bytes}, {"share_of_free", sweep.share_of_free()}, {"sweep_gb_per_s", 4 * bytes / seconds / 1e9}}};
}

CheckOutcome check_memory_bandwidth(const Device& gpu) {
    const std::size_t size = sample_size(gpu, 2048 * mebibyte);  // Far above any cache.
    const Buffer source = gpu.allocate(size);
    const Buffer copy = gpu.allocate(size);
    const Verifier verifier(gpu);
    const u64 seed = fresh_seed();
    const double traffic = 2 * static_cast<double>(size);  // Written and read.
    const double sweep = best_speed(gpu, traffic, [&] {
        fill(gpu, source, seed);
        verifier.verify(source, source, seed);
    });
    const double copying = best_speed(gpu, traffic, [&] {
        gpu.cuda().must(gpu.cuda().cuMemcpyDtoDAsync, copy.address, source.address, size, gpu.stream());
    });
    verifier.verify(copy, source, seed);
    verifier.require_clean();
    return {Status::passed,
            fmt::format("{:.0f} GB/s; the driver's copy reaches {:.0f}", sweep, copying),
            {{"gb_per_s", sweep}, {"copy_gb_per_s", copying}}};
}

}  // namespace gpuenv::probe
