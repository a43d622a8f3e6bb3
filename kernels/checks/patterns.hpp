#pragma once

#include "api/device.hpp"

namespace gpuenv::probe {

/// Buffers for the memory kernels are a whole number of these.
inline constexpr std::size_t pattern_unit = device::cells_per_block * sizeof(device::Cell);

/// A different seed each time, so that data left from an earlier run cannot pass.
u64 fresh_seed();

/// For `buffer`, with a fresh seed.
device::Pattern fresh_pattern(const Buffer& buffer);

void fill(const Device& gpu, const Buffer& buffer, const device::Pattern& pattern);

/// Reads patterns back, and keeps count of the words that are wrong. A GPU has room for only one at a time.
class Verifier {
public:
    /// First has the kernels find a wrong word that it plants at the start of `spare`. Throws StopCheck if they do not.
    Verifier(const Device& gpu, const Buffer& spare);

    /// Queues the check that `buffer` holds the pattern.
    void verify(const Buffer& buffer, const device::Pattern& pattern) { queue("verify_memory", buffer, pattern); }
    /// The same, and it replaces each word with its inverse.
    void verify_and_invert(const Buffer& buffer, const device::Pattern& pattern) {
        queue("invert_memory", buffer, pattern);
    }
    /// Waits for the checks. If a word was wrong, throws StopCheck with `context` in its message. So it does if a
    /// part was never looked at.
    void require_clean(std::string_view context = "") const;

private:
    void queue(const char* kernel, const Buffer& buffer, const device::Pattern& pattern);
    void start_counting();
    void require_to_find_planted_word(const char* kernel, const Buffer& unit);

    const Device& gpu_;
    Buffer mismatches_;
    u64 blocks_ = 0;
};

/// A buffer for measuring speed: `wanted` bytes, or an eighth of the free memory if that is less.
std::size_t sample_size(const Device& gpu, std::size_t wanted);

/// GB/s at the best of three tries, each of which gives its seconds. The first also wakes the clocks and the link.
double best_speed(double bytes, const std::function<double()>& try_once);

/// The same for `timed_copy`, which copies `source` to `copy`. Each try has a fresh pattern. If it arrives wrong, this
/// throws StopCheck with `context` in its message.
double best_copy_speed(const Device& from, const Buffer& source, const Device& to, const Buffer& copy,
                       std::string_view context, const std::function<double()>& timed_copy);

}  // namespace gpuenv::probe
