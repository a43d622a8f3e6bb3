#include "device_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "machine.hpp"

namespace simgpu {
namespace {

const auto page_size = static_cast<std::size_t>(getpagesize());
constexpr std::size_t allocation_alignment = 256;
constexpr std::size_t guard_size = std::size_t{1} << 20U;

std::size_t round_up(std::size_t size, std::size_t unit) {
    return (size + unit - 1) / unit * unit;
}

}  // namespace

DeviceMemory::DeviceMemory(int gpu)
    : gpu_(gpu),
      file_(memfd_create("simgpu", MFD_CLOEXEC)),
      page_count_(static_cast<std::size_t>(setting(gpu, "memory_mib", 2) * 1024 * 1024) / page_size) {
    if (ftruncate(file_, static_cast<off_t>(total())) != 0) std::abort();
    physical_ = static_cast<char*>(mmap(nullptr, total(), PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0));
    for (std::size_t page = 0; page < page_count_; ++page) free_pages_.push_back(page);
}

std::size_t DeviceMemory::total() const {
    return page_count_ * page_size;
}

std::size_t DeviceMemory::free() const {
    return free_pages_.size() * page_size;
}

char* DeviceMemory::allocate(std::size_t size) {
    const std::size_t span = round_up(size, page_size);
    const auto held_back = static_cast<std::size_t>(setting(gpu_, "unallocatable") * static_cast<double>(total()));
    if (span + held_back > free() || static_cast<double>(size) > setting(gpu_, "largest_allocation", 1e18))
        return nullptr;

    const auto taken = free_pages_.begin() + static_cast<std::ptrdiff_t>(span / page_size);
    auto* mapping = static_cast<char*>(mmap(nullptr, span + guard_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    Allocation allocation{size, mapping, {free_pages_.begin(), taken}};
    free_pages_.erase(free_pages_.begin(), taken);
    // With a broken address line, two pages are one.
    const auto alias = static_cast<std::size_t>(setting(gpu_, "aliased_at", 1) * static_cast<double>(page_count_));
    const auto physical = [&](std::size_t i) {
        return allocation.pages[i] == alias ? alias ^ 64U : allocation.pages[i];
    };
    for (std::size_t first = 0, end = 0; first < allocation.pages.size(); first = end) {
        while (end < allocation.pages.size() && physical(end) == physical(first) + end - first) ++end;
        (void)mmap(mapping + first * page_size, (end - first) * page_size, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED | MAP_POPULATE, file_, static_cast<off_t>(physical(first) * page_size));
    }
    char* address = mapping + span - round_up(size, allocation_alignment);
    allocations_[address] = std::move(allocation);
    return address;
}

bool DeviceMemory::release(char* address) {
    const auto found = allocations_.extract(address);
    if (!found) return false;
    const Allocation& allocation = found.mapped();
    munmap(allocation.mapping, allocation.pages.size() * page_size + guard_size);
    free_pages_.insert(free_pages_.end(), allocation.pages.begin(), allocation.pages.end());
    std::sort(free_pages_.begin(), free_pages_.end());
    return true;
}

bool DeviceMemory::holds(const char* address, std::size_t size) const {
    const auto after = allocations_.upper_bound(address);
    if (after == allocations_.begin()) return false;
    const auto& [start, allocation] = *std::prev(after);
    return address + size <= start + allocation.size;
}

void DeviceMemory::apply_faults() const {
    const auto byte_at = [&](double share) {
        return physical_ + static_cast<std::size_t>(share * static_cast<double>(total()));
    };
    if (const double share = setting(gpu_, "stuck_one_at")) *byte_at(share) |= 0x10;
    if (const double share = setting(gpu_, "stuck_zero_at")) *byte_at(share) &= ~0x10;
}

}  // namespace simgpu
