#pragma once

#include <sys/mman.h>

#include <memory>
#include <new>
#include <string_view>

namespace gpuenv {

/// A `T` that this process's children share with it. Pages that are never written cost nothing.
template <typename T>
std::shared_ptr<T> in_shared_memory() {
    void* pages = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    return {new (pages) T, [](T* object) { munmap(object, sizeof(T)); }};
}

// glibc has `closefrom` only from 2.34. These allocate nothing and take no lock, so they can follow a `fork` in a
// process with threads.

/// Closes `first` and every higher descriptor, except `kept`. False if some may still be open.
[[nodiscard]] bool close_descriptors_from(int first, int kept = -1);

/// The same on a kernel before 5.9. It asks /proc which are open, because the limit can be a billion.
[[nodiscard]] bool close_listed_descriptors_from(int first, int kept = -1);

/// The descriptor that a path such as /dev/fd/3/etc leads through, and that a child must keep to open it. Or -1.
int descriptor_in_path(std::string_view path);

}  // namespace gpuenv
