#pragma once

// What gpuenv and its probe say to each other. The probe reads one ProbeRequest as JSON on standard input, and writes
// one Event a line on standard output.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "slurm/gpu_numbering.hpp"

namespace gpuenv::health {

struct Gpu {
    std::string label;   ///< Its number as the job knows it. Results refer to it by this.
    std::string uuid{};  ///< Empty until it is found.
    std::string name{};
    std::string bus{};      ///< "0000:3b:00", as the kernel log writes it.
    bool deferred = false;  ///< A MIG slice that needs a probe of its own: CUDA shows a process only one.
    int arch = 0;           ///< 90 for sm_90. This and the driver's version come only in a plain listing.
    std::string driver{};

    [[nodiscard]] bool is_slice() const { return uuid.starts_with("MIG-"); }
    /// "GPU 2 (GPU-3f9a61c0)"
    [[nodiscard]] std::string title() const;
};

enum class Status { passed, skipped, warned, failed };

/// A cause of a failure that changes what the gate does.
enum class Fault { other, fabric_not_ready };

struct Result {
    std::string check;
    std::string gpu;  ///< A label, or empty for the whole node.
    Status status = Status::passed;
    std::string message;
    std::map<std::string, double> measures{};
    std::string peer{};  ///< The other GPU's label, for a check between two.
    double seconds = 0;
    Fault fault = Fault::other;
};

struct ProbeRequest {
    enum class Scope {
        listed,   ///< `gpus`, each by its UUID or else by its label, which is Slurm's number.
        node,     ///< Every GPU.
        visible,  ///< Those that CUDA shows this environment.
    };

    Scope scope = Scope::visible;
    std::vector<Gpu> gpus;
    Numbering numbering;
    bool gpus_expected = false;  ///< Whether a missing driver is a fault.
    int at_least = 0;            ///< How many GPUs the node should have.
    Strings checks;              ///< With none, the probe only lists the GPUs that NVML shows.
    Strings library_path;
    std::string nccl;  ///< A file to use, whatever `library_path` holds.
    double stress_seconds = 0;
    bool private_network = false;
    int caller = 0;  ///< A process whose use of a GPU does not make it busy.
    int rank = 0;    ///< For the check across nodes, which meets at NCCL_COMM_ID.
    int ranks = 1;

    [[nodiscard]] bool wants(std::string_view check) const { return contains(checks, check); }
};

struct Event {
    enum class Kind { gpu, begin, progress, result, done };

    Kind kind = Kind::done;
    Gpu gpu{};
    Result result{};  ///< `begin` and `progress` fill its check and GPU, and `progress` its message.
};

std::string status_name(Status status);

std::string encode(const ProbeRequest& request);
ProbeRequest decode_request(std::string_view text);
std::string encode(const Event& event);
/// Nothing if the line is not a whole event about a known check.
std::optional<Event> decode_event(std::string_view line);

}  // namespace gpuenv::health
