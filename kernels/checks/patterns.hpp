#pragma once

#include "api/device.hpp"

namespace gpuenv::probe {

/// Buffers for the memory kernels are a whole number of these.
inline constexpr std::size_t pattern_unit = device::cells_per_block * sizeof(device::Cell);

/// A different seed each time, so that data left from an earlier run cannot pass.
u64 fresh_seed();

void fill(const Device& gpu, const Buffer& buffer, u64 seed, bool inverse = false);

/// Reads patterns back, and keeps count of the words that are wrong.
class Verifier {
public:
    explicit Verifier(const Device& gpu);

    /// Queues the check that `buffer` holds what `fill` wrote into `filled`, which is itself or its source.
    void verify(const Buffer& buffer, const Buffer& filled, u64 seed, bool inverse = false) const;
    /// Waits for the checks. If a word was wrong, throws StopCheck with `context` at the end of its message.
    void require_clean(std::string_view context = "") const;

private:
    const Device& gpu_;
    Buffer mismatches_;
};

/// A buffer for measuring speed: `wanted` bytes, or an eighth of the free memory if that is less.
std::size_t sample_size(const Device& gpu, std::size_t wanted);

/// GB/s at the best of three tries. The first also wakes the clocks and the link.
double best_speed(const Device& gpu, double bytes, const std::function<void()>& queue_work);

}  // namespace gpuenv::probe
