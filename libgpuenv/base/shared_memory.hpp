#pragma once

#include <sys/mman.h>

#include <memory>
#include <new>

namespace gpuenv {

/// A `T` that this process's children share with it. Pages that are never written cost nothing.
template <typename T>
std::shared_ptr<T> in_shared_memory() {
    void* pages = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    return {new (pages) T, [](T* object) { munmap(object, sizeof(T)); }};
}

}  // namespace gpuenv
