#pragma once

#include "checks/patterns.hpp"

namespace gpuenv::probe {

/// The memory that one GPU's checks work in. It is allocated once and then shared out, because the driver scrubs what
/// is freed, and that would slow down whatever is measured next.
class TestMemory {
public:
    explicit TestMemory(const Device& gpu) : gpu_(gpu) {}

    /// Nearly all that is free. Throws StopCheck if none is to be had.
    const std::vector<Buffer>& all();
    /// The share of the free memory that `all` got.
    [[nodiscard]] double share_of_free() const { return share_of_free_; }

    /// Two buffers of `wanted` bytes each, or less on a small GPU.
    std::pair<Buffer, Buffer> samples(std::size_t wanted);

    /// Leaves it all to NCCL.
    void release();

private:
    const Device& gpu_;
    std::vector<Buffer> buffers_;
    double share_of_free_ = 0;  ///< Zero unless `buffers_` is all.
};

}  // namespace gpuenv::probe
