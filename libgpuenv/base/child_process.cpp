#include "base/child_process.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

namespace gpuenv {

bool close_descriptors_from(int first, int kept) {
    constexpr long close_range_call = 436;  // On both x86-64 and aarch64. RHEL 8's headers lack the name.
    if (kept > first) syscall(close_range_call, first, kept - 1, 0);
    return syscall(close_range_call, std::max(first, kept + 1), ~0U, 0) == 0 ||
           close_listed_descriptors_from(first, kept);
}

bool close_listed_descriptors_from(int first, int kept) {
    syscall(SYS_close, first == kept ? first + 1 : first);  // This leaves room for the listing in a full table.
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
            if (fd >= first && fd != listing && fd != kept) syscall(SYS_close, fd);
            offset += entry->d_reclen;
        }
    }
    syscall(SYS_close, listing);
    return size == 0;
}

int descriptor_in_path(std::string_view path) {
    int fd = path == "/dev/stdin" ? 0 : -1;
    for (const std::string_view start : {"/dev/fd/", "/proc/self/fd/"}) {
        if (path.starts_with(start)) std::from_chars(path.data() + start.size(), path.data() + path.size(), fd);
    }
    return fd;
}

}  // namespace gpuenv
