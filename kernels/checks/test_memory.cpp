#include "checks/test_memory.hpp"

namespace gpuenv::probe {

const std::vector<Buffer>& TestMemory::all() {
    // Few enough for a fast start, and each short enough for a display's watchdog.
    constexpr std::size_t largest_buffer = std::size_t{8} << 30U;
    // The driver loads kernels and grows its tables from the same memory.
    constexpr std::size_t for_the_driver = std::size_t{256} << 20U;
    if (share_of_free_ > 0) return buffers_;
    if (gpu_.attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0)
        throw StopCheck(Status::skipped, "this GPU shares the host's memory, which other jobs need");

    release();
    const std::size_t free = gpu_.free_memory();
    const std::size_t wanted = free - std::min(free / 40, for_the_driver);
    const std::size_t smallest = std::max(wanted / 1024, pattern_unit);
    std::size_t bytes = 0;
    for (std::size_t size = largest_buffer;
         (size = std::min(size, wanted - bytes) / pattern_unit * pattern_unit) >= smallest;) {
        if (auto buffer = gpu_.try_allocate(size)) {
            bytes += size;
            buffers_.push_back(std::move(*buffer));
        } else {
            size /= 2;
        }
    }
    if (buffers_.empty()) throw cannot_run("the GPU is busy: none of its memory could be allocated");
    share_of_free_ = static_cast<double>(bytes) / static_cast<double>(free);
    return buffers_;
}

std::pair<Buffer, Buffer> TestMemory::samples(std::size_t wanted) {
    const auto half_of_first = [&] { return buffers_.front().size / 2 / pattern_unit * pattern_unit; };
    if (buffers_.empty() || half_of_first() == 0) {
        release();
        buffers_.push_back(gpu_.allocate(2 * sample_size(gpu_, wanted)));
    } else if (share_of_free_ == 0 && half_of_first() < sample_size(gpu_, wanted)) {
        buffers_.insert(buffers_.begin(), gpu_.allocate(2 * sample_size(gpu_, wanted)));
    }
    const std::size_t size = std::min(std::max(wanted / pattern_unit, std::size_t{1}) * pattern_unit, half_of_first());
    return {buffers_.front().part(0, size), buffers_.front().part(size, size)};
}

void TestMemory::release() {
    buffers_.clear();
    share_of_free_ = 0;
}

}  // namespace gpuenv::probe
