#pragma once

// What gpuenv and its probe say to each other. The probe reads one ProbeRequest as JSON on standard input, and writes
// one Event a line on standard output.

#include <cstdint>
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
    int arch = 0;           ///< 90 for sm_90. It comes only in a plain listing.
    std::string driver{};
    // What a vendor asks for. A slice has those of its board, and a GeForce card has no serial number.
    std::string serial{};
    std::string part_number{};
    std::string vbios{};

    [[nodiscard]] bool is_slice() const { return uuid.starts_with("MIG-"); }
    /// "GPU 2 (GPU-3f9a61c0)"
    [[nodiscard]] std::string title() const;
};

enum class Status { passed, skipped, warned, failed };

/// What is known of a result's cause, where that changes what is done with it.
enum class Reason {
    other,
    could_not_run,     ///< The check applies here, but reached no conclusion.
    own_hardware,      ///< A failure that other nodes cannot share, whatever its check's policy says.
    may_be_shared,     ///< A failure that they can share, whatever its check's policy says.
    fabric_not_ready,  ///< The same, and it is normal just after a boot.
    nccl_error,        ///< NCCL gave up. That counts as `could_not_run`, unless it has worked on these GPUs before.
    broke_down,        ///< A check that is on trial crashed or hung. That counts as `could_not_run`.
    no_such_gpu,       ///< The caller chose a GPU that CUDA does not show it.
    reused,            ///< It was skipped, because the GPU has just passed it.
};

/// Ends the message of a check that broke down.
inline constexpr const char* off_until_boot = "; the check itself may be at fault, so it is off until the next boot";

/// A counter that rose while the kernels ran gives these measures: its own name with this ending, and the time.
inline constexpr const char* rise_under_load = "_under_load";
inline constexpr const char* seconds_under_load = "load_s";

/// Measures of `nvlink` start with these. A PCI address follows, or after the first, "switches".
inline constexpr const char* links_to = "links_to ";
inline constexpr const char* mig_on = "mig_on ";  ///< That GPU's MIG mode may have taken links of this one down.

/// All that decides whether NCCL works, other than the hardware.
struct NcclSoftware {
    std::string description;  ///< Which library ran, on which driver and with which settings.
    std::string file_stamp;

    [[nodiscard]] std::string whole() const { return description + " " + file_stamp; }
};

/// What a result is about. For the whole node, all three are empty.
struct Subject {
    std::string gpu{};   ///< A label.
    std::string peer{};  ///< The second GPU of a pair.
    std::string port{};  ///< "mlx5_0/1"

    bool operator==(const Subject&) const = default;
};

struct Result {
    std::string check;
    Subject subject{};
    Status status = Status::passed;
    std::string message{};
    std::map<std::string, double> measures{};
    Reason cause = Reason::other;
    double seconds = 0;
    NcclSoftware software{};
    double started = -1;  ///< Seconds after the first check. Negative if it did not run.

    [[nodiscard]] Result because(Reason reason) && {
        cause = reason;
        return std::move(*this);
    }
    /// 0 if it has none of that name.
    [[nodiscard]] double measure(const std::string& name) const {
        return measures.contains(name) ? measures.at(name) : 0;
    }
    [[nodiscard]] bool could_not_run() const {
        return cause == Reason::could_not_run || cause == Reason::nccl_error || cause == Reason::broke_down;
    }
    [[nodiscard]] bool is_same_work(const Result& other) const {
        return check == other.check && subject == other.subject;
    }
};

/// For a check that applies, but could not be carried out.
inline Result unchecked_result(std::string check, std::string why, Subject subject = {}) {
    return Result{std::move(check), std::move(subject), Status::skipped, std::move(why)}.because(Reason::could_not_run);
}

/// The bytes of an `ncclUniqueId`.
using NcclId = std::vector<std::uint8_t>;

/// One probe's part in a communicator that spans nodes. Each of its GPUs is one rank.
struct NcclGroup {
    int first_rank = 0;
    int ranks = 0;
    NcclId id{};               ///< Empty for the probe that has rank 0, which makes the id.
    double extra_seconds = 0;  ///< How much longer than the timeout it waits for the other probes.
};

struct ProbeRequest {
    enum class Scope {
        listed,   ///< `gpus`, each by its UUID or else by its label, which is Slurm's number.
        node,     ///< Every GPU.
        visible,  ///< Those that CUDA shows this environment.
        none,     ///< The probe only shows that it can start.
    };

    Scope scope = Scope::visible;
    std::vector<Gpu> gpus;
    Strings chosen{};  ///< Narrows `visible`: CUDA's numbers, or the starts of UUIDs.
    Numbering numbering;
    bool gpus_expected = false;  ///< Whether a missing driver is a fault.
    int at_least = 0;            ///< How many GPUs the node should have.
    Strings checks;              ///< With none, the probe only lists the GPUs that NVML shows.
    Strings library_path;
    std::string nccl;  ///< A file to use, whatever `library_path` holds.
    double stress_seconds = 0;
    bool isolates_nccl = false;
    bool peers_need_nvlink = false;  ///< The site keeps NCCL from copying between GPUs over PCIe.
    int caller = 0;                  ///< A process whose use of a GPU does not make it busy.
    NcclGroup group{};               ///< For `nccl-nodes`.
    bool starts_cuda = false;        ///< Even if no kernel is to run, and NVML can answer.
    /// By UUID, the software with which `nccl` need not be tried again on that GPU alone.
    std::map<std::string, std::string> nccl_passed_alone{};

    /// The same request, but for these GPUs and these checks.
    [[nodiscard]] ProbeRequest narrowed_to(std::vector<Gpu> listed_gpus, Strings wanted_checks) const;
    [[nodiscard]] bool needs_context() const;
    [[nodiscard]] bool wants(std::string_view check) const { return contains(checks, check); }
};

/// Without persistence mode, NVIDIA gives 1 to 3 s.
inline constexpr double seconds_to_start_one_gpu = 3;
inline constexpr std::size_t usual_most_gpus = 8;
/// For this long after a boot, the fabric manager may still be starting.
inline constexpr double seconds_to_start_fabric = 600;

/// How far a check has come, which decides what a hang means.
enum class Phase { starting, loading_library, working, awaiting_fabric };

struct Event {
    /// `board` comes for each whole GPU that answers, checked or not. `inventory` follows, if those are all that the
    /// node has. `crash` names the work of the thread that has crashed.
    enum class Kind { gpu, board, inventory, nccl_id, begin, progress, crash, result, done };

    Kind kind = Kind::done;
    Gpu gpu{};
    /// `begin` and `progress` fill its check and its subject. `progress` may add a message, and in `seconds` how much
    /// longer than the timeout the next step may take.
    Result result{};
    Phase phase = Phase::starting;
    Strings uuids{};  ///< For `inventory`: of every GPU and every MIG slice.
    NcclId nccl_id{};
};

std::string status_name(Status status);

std::string encode(const ProbeRequest& request);
ProbeRequest decode_request(std::string_view text);
std::string encode(const Event& event);
/// Nothing if the line is not a whole event about a known check.
std::optional<Event> decode_event(std::string_view line);

}  // namespace gpuenv::health
