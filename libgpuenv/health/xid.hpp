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

/// The `xid` check. `past` says how far the log had been read for this GPU.
Result check_xids(const KernelLog& log, const Gpu& gpu, const GpuHistory& past);
/// The `sxid` check. `past` is the node's.
Result check_sxids(const KernelLog& log, const GpuHistory& past);
void mark_as_read(const KernelLog& log, GpuHistory& past);

}  // namespace gpuenv::health
