#pragma once

// The Xid lines themselves, which the kernel forgets at a reboot. They name users' programs, so only root reads them.

#include "health/logbook/logbook.hpp"
#include "health/xid.hpp"

namespace gpuenv::health {

struct KernelLine {
    UnixTime time = 0;
    std::string text;
    bool is_from_application = false;
};

using KernelLines = std::vector<KernelLine>;

/// The lines that the logbook has not seen, by owner. It then counts them as seen.
std::map<std::string, KernelLines> take_new_lines(const KernelLog& log, Logbook& logbook);

/// The oldest first. Nothing if this user may not read them.
std::optional<KernelLines> read_kernel_lines(const Path& directory);

/// Past the limit, the lines that applications caused go first.
void add_kernel_lines(const KernelLines& lines, KernelLines& kept);

void keep_kernel_lines(const KernelLines& lines, const Path& directory);

}  // namespace gpuenv::health
