#pragma once

// What a node leaves in `gate.report_dir`: how it is now, over all of its GPUs. A prolog's own report covers only one
// job's GPUs. It is small, because `gpuenv fleet` reads thousands.

#include "health/logbook/logbook.hpp"

namespace gpuenv::gate {

/// Of one GPU, or of the node apart from its GPUs.
struct Standing {
    std::vector<health::StandingResult> findings{};  ///< The failures first.
    std::string unchecked{};                         ///< Why a check could not run.
    int faults = 0;                                  ///< Within `offence_memory`,
    std::vector<UnixTime> breakdowns{};              ///< as are these.
};

struct GpuReport {
    std::string number{};
    std::string uuid{};
    std::string name{};
    std::string serial{};
    bool is_checked = false;
    Standing standing{};
    double bandwidth = 0;  ///< Of its memory, in GB/s. These are the latest measurements, or 0.
    double gflops = 0;
    health::Trend bandwidth_trend{};
};

struct NodeReport {
    std::string node{};
    UnixTime time = 0;
    Exit verdict = Exit::unchecked;
    std::string gpuenv{};
    std::string driver{};
    std::string config{};  ///< A fingerprint.
    std::string gate_action{};
    Standing standing{};
    std::vector<GpuReport> gpus{};
    std::vector<health::JobFault> job_faults{};  ///< For `gpuenv explain`.
};

NodeReport report_from(const health::Logbook& logbook, const std::string& node, const std::string& config);

/// Whether more has changed than the time and the noise in the measurements.
bool is_news(const NodeReport& now, const NodeReport& before);

std::string encode(const NodeReport& report);
/// Throws with the cause if the text is not a whole report.
NodeReport decode_node_report(std::string_view text);

}  // namespace gpuenv::gate
