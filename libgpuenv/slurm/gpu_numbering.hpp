#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpuenv {

/// One of the GPUs that Slurm's files give a node.
struct GresDevice {
    enum class Kind {
        whole,         ///< /dev/nvidiaN
        slice,         ///< A MIG slice.
        other_vendor,  ///< AMD's or Intel's.
        unknown,       ///< A file whose name says nothing.
        no_file,       ///< Left to AutoDetect.
    };

    Kind kind = Kind::no_file;
    int minor = -1;      ///< The N of /dev/nvidiaN, or -1.
    std::string type{};  ///< In lower case.

    bool operator==(const GresDevice&) const = default;
};

/// How Slurm's GPU numbers map to devices.
struct Numbering {
    enum class Order {
        unknown,    ///< gres.conf says nothing of this node.
        as_listed,  ///< That of `devices`.
        by_bus,     ///< AutoDetect=nvml
        by_minor,   ///< AutoDetect=nvidia
    };

    Order order = Order::unknown;
    std::vector<GresDevice> devices;
    /// Slurm is known to be 23.02 or later, which numbers MIG slices after the whole GPUs. 22.05 mixes them.
    bool slices_come_last = false;
    std::string doubt;  ///< Why no number can be trusted, if none can.

    bool operator==(const Numbering&) const = default;
};

/// A GPU as the driver lists it.
struct DetectedGpu {
    std::optional<int> minor;  ///< A lost GPU cannot tell.
    std::string name;
    bool is_divided = false;  ///< In MIG mode.
    int slices = 0;
};

/// With neither, the GPU is missing.
struct GpuIdentity {
    std::optional<std::size_t> place{};
    std::string doubt{};
};

// `gpus` are all of the node's, in PCI order. A place is an index into them.

/// The whole GPU that has Slurm's `number`. Slurm names a MIG slice by its UUID, or not at all.
GpuIdentity identify_gpu(const Numbering& numbering, const std::vector<DetectedGpu>& gpus, int number);

/// The places of the GPUs that Slurm gives to jobs, whole or in slices. An admin may have left a bad one out.
std::vector<std::size_t> scheduled_gpus(const Numbering& numbering, const std::vector<DetectedGpu>& gpus);

}  // namespace gpuenv
