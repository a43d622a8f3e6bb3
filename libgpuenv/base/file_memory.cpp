#include "base/file_memory.hpp"

#include <utility>

namespace gpuenv {

FileMemory::FileMemory() : outer_(std::exchange(current(), this)) {}

FileMemory::~FileMemory() {
    current() = outer_;
}

FileMemory*& FileMemory::current() {
    thread_local FileMemory* memory = nullptr;
    return memory;
}

}  // namespace gpuenv
