#pragma once

#include <cstddef>
#include <map>
#include <vector>

namespace simgpu {

/// A GPU's memory. Its faults lie at physical places, so only a check that covers the memory finds them. Each
/// allocation ends at an unmapped page.
class DeviceMemory {
public:
    explicit DeviceMemory(int gpu);

    [[nodiscard]] std::size_t total() const;
    [[nodiscard]] std::size_t free() const;
    /// Null if there is no room.
    char* allocate(std::size_t size);
    bool release(char* address);
    /// Whether the range lies within one allocation.
    [[nodiscard]] bool holds(const char* address, std::size_t size) const;
    /// Lets the faults act on what has just been written.
    void apply_faults() const;

private:
    struct Allocation {
        std::size_t size;
        char* mapping;
        std::vector<std::size_t> pages;
    };

    int gpu_;
    int file_;
    std::size_t page_count_;
    char* physical_;
    std::vector<std::size_t> free_pages_;
    std::map<const char*, Allocation> allocations_;
};

}  // namespace simgpu
