#include "elf/file_part.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.hpp"

namespace gpuenv {

FilePart::FilePart(const Descriptor& file, std::uint64_t offset, std::uint64_t size) {
    if (!file || size == 0) return;
    const std::uint64_t lead = offset % static_cast<std::uint64_t>(getpagesize());
    void* start = mmap(nullptr, lead + size, PROT_READ, MAP_PRIVATE, file.get(), static_cast<off_t>(offset - lead));
    if (start == MAP_FAILED)
        throw Error(Exit::unchecked, fmt::format("cannot map a library's tables: {}; raise `ulimit -v`", errno_text()));
    mapping_ = {start, [length = lead + size](void* mapped) { munmap(mapped, length); }};
    bytes_ = {static_cast<const char*>(start) + lead, size};
}

}  // namespace gpuenv
