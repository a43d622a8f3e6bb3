#pragma once

#include "checks/outcome.hpp"
#include "checks/patterns.hpp"

namespace gpuenv::probe {

/// Nearly all of a GPU's free memory, held for as long as this lives.
class Sweep {
public:
    explicit Sweep(const Device& gpu);

    /// Writes a pattern everywhere and reads it back, then the same with its inverse. Throws StopCheck for a wrong
    /// word.
    void run(u64 seed) const;
    [[nodiscard]] std::size_t bytes() const { return bytes_; }
    [[nodiscard]] double share_of_free() const { return static_cast<double>(bytes_) / static_cast<double>(free_); }

private:
    const Device& gpu_;
    Verifier verifier_;
    std::size_t free_;
    std::size_t bytes_ = 0;
    std::vector<Buffer> buffers_;
};

CheckOutcome check_memory(const Device& gpu);
/// The sweep's kernels beside the driver's own copy.
CheckOutcome check_memory_bandwidth(const Device& gpu);

}  // namespace gpuenv::probe
