#pragma once

#include "config/config.hpp"
#include "fleet/sources.hpp"

namespace gpuenv::fleet {

/// The gravest first.
enum class Trouble { drained, failing, out_of_service, warned, unchecked, silent, repeat_offender, slow, differs };

/// "repeat-offender"
const char* trouble_name(Trouble trouble);

struct NodeProblem {
    Trouble kind;
    std::string message;
};

struct Node {
    SlurmNode slurm;
    std::optional<gate::NodeReport> report{};
    std::vector<NodeProblem> problems{};  ///< The gravest first.
    Exit verdict = Exit::unchecked;
    UnixTime time = 0;  ///< Of the verdict, or 0.
};

/// A speed that GPUs of one model should have in common.
struct Speed {
    double gate::GpuReport::* field;
    const char* name;
    const char* unit;
    double slow_share;  ///< A GPU is slow under this share of its model's median.
};

// Cooling and the chip's own quality move the clocks of the SMs, but not those of the memory.
inline constexpr Speed memory_speed{
    .field = &gate::GpuReport::bandwidth, .name = "memory bandwidth", .unit = "GB/s", .slow_share = 0.85};
inline constexpr Speed arithmetic_speed{
    .field = &gate::GpuReport::gflops, .name = "arithmetic", .unit = "GFLOPS", .slow_share = 0.75};

struct Model {
    std::size_t gpus = 0;
    gate::GpuReport median{};  ///< Only its speeds. They are 0 if too few GPUs were measured.
};

enum class GpuHealth { passed, slow, unchecked, warned, failed };

const char* gpu_health_name(GpuHealth health);

struct Fleet {
    std::string cluster;
    UnixTime time = 0;
    bool has_report_dir = false;
    std::vector<Node> nodes{};  ///< By name.
    std::map<std::string, Model> models{};
    std::vector<BadReport> bad_reports{};
    Strings notices{};

    /// The GPU's speed as a share of its model's median. Nothing if either is not known.
    [[nodiscard]] std::optional<double> share(const gate::GpuReport& gpu, const Speed& speed) const;
    [[nodiscard]] bool is_slow(const gate::GpuReport& gpu, const Speed& speed) const;
    [[nodiscard]] GpuHealth health_of(const gate::GpuReport& gpu) const;
    /// By their gravest problem, and then by name.
    [[nodiscard]] std::vector<const Node*> problems_first() const;
    /// How many nodes have each kind of problem.
    [[nodiscard]] std::map<Trouble, std::size_t> counts() const;
};

inline constexpr UnixTime default_silence = one_day;

/// Asks Slurm, reads the reports and finds each node's problems. It changes nothing. A node is silent if its report is
/// older than `silence`.
Fleet survey(const Config& config, const Environment& environment, UnixTime silence);

}  // namespace gpuenv::fleet
