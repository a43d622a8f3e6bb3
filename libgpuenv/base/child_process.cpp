#include "base/child_process.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstring>

namespace gpuenv {

bool close_descriptors_from(int first) {
    constexpr long close_range_call = 436;  // On both x86-64 and aarch64. RHEL 8's headers lack the name.
    return syscall(close_range_call, first, ~0U, 0) == 0 || close_listed_descriptors_from(first);
}

bool close_listed_descriptors_from(int first) {
    syscall(SYS_close, first);  // This leaves room for the listing in a full table.
    const long listing = syscall(SYS_openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (listing < 0) return false;
    alignas(dirent64) std::array<char, 4096> entries{};
    long size = 0;
    // A position in this directory is a descriptor's number, so closing one does not make the next read skip any.
    while ((size = syscall(SYS_getdents64, listing, entries.data(), entries.size())) > 0) {
        for (long offset = 0; offset < size;) {
            const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + offset);
            int fd = -1;
            std::from_chars(entry->d_name, entry->d_name + std::strlen(entry->d_name), fd);
            if (fd >= first && fd != listing) syscall(SYS_close, fd);
            offset += entry->d_reclen;
        }
    }
    syscall(SYS_close, listing);
    return size == 0;
}

}  // namespace gpuenv
