#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "health/history.hpp"
#include "health/protocol.hpp"

namespace gpuenv::health {

/// An error that NVIDIA's driver wrote to the kernel log.
struct Xid {
    /// `contained` is an event of the memory or a link that the GPU has dealt with.
    enum class Origin { application, contained, unknown, hardware };

    std::int64_t position = 0;
    std::string bus;
    int number = 0;
    Origin origin = Origin::unknown;
    double since_boot = 0;  ///< In seconds.
    std::string line{};
};

/// "NVRM: Xid (PCI:0000:3b:00): 79, pid=1, name=python, GPU has fallen off the bus."
std::optional<Xid> parse_xid(std::string_view message);

struct KernelLog {
    std::string boot;
    std::int64_t first_position = -1;  ///< From here on, the kernel has overwritten no line.
    std::int64_t last_position = -1;
    std::vector<Xid> xids;
    std::vector<Xid> sxids;  ///< Those of NVSwitches.
};

/// `lines` is in the format of /dev/kmsg.
KernelLog parse_kernel_log(std::string_view lines);

class KernelLogReader {
public:
    KernelLogReader();

    /// The whole log, of which it reads only what is new. Nothing if this user may not read it.
    std::optional<KernelLog> read();

private:
    Descriptor device_;
    KernelLog log_;
};

/// How far the log has been judged for one GPU, or for the node.
struct LogPlace {
    std::string boot{};  ///< Empty before the first check.
    std::int64_t position = -1;
    ExcusedXids excused{};
};

Result check_xids(const KernelLog& log, const Gpu& gpu, const LogPlace& past);
Result check_sxids(const KernelLog& log, const LogPlace& past);

/// Whether the driver has said, after `position`, that the GPU at `bus` needs no recovery any more.
bool has_recovered(const KernelLog& log, const std::string& bus, std::int64_t position);

void mark_as_read(const KernelLog& log, LogPlace& past);

}  // namespace gpuenv::health
