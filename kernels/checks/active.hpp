#pragma once

#include "checks/outcome.hpp"
#include "checks/test_memory.hpp"

namespace gpuenv::probe {

/// What the march test took.
struct Sweep {
    double bytes = 0;
    double to_write = 0, to_invert = 0, to_read = 0;  ///< In seconds.

    [[nodiscard]] double gb_per_s() const { return 4 * bytes / (to_write + to_invert + to_read) / 1e9; }
    /// Of plain writing and reading, which is what the baselines hold.
    [[nodiscard]] double plain_gb_per_s() const { return 2 * bytes / (to_write + to_read) / 1e9; }
};

/// Writes a pattern everywhere, reads it back while it writes the inverse, and reads that back. Throws StopCheck for a
/// wrong word.
Sweep run_sweep(const Device& gpu, const std::vector<Buffer>& buffers);

/// GB/s, read plus written, of the driver's own copy. Each copy is verified.
double measure_copy(const Device& gpu, TestMemory& memory);

/// `sweep` gets the timing.
CheckOutcome check_memory(const Device& gpu, TestMemory& memory, std::optional<Sweep>& sweep);
/// The speed of that sweep beside the driver's own copy. If there was none, it sweeps a sample.
CheckOutcome check_memory_bandwidth(const Device& gpu, TestMemory& memory, const std::optional<Sweep>& sweep);

/// Runs each of the check's tests for which the GPU has the unit. They go on for `seconds` in all, if that is longer
/// than they need.
CheckOutcome check_sms(std::string_view check, const Device& gpu, TestMemory& memory, double seconds,
                       const Progress& progress);

/// The figure is for comparing a GPU with itself and its siblings. It is far below the peak.
CheckOutcome check_arithmetic_speed(const Device& gpu, TestMemory& memory);

/// A pattern to the host and back.
CheckOutcome check_host_link(const Device& gpu, TestMemory& memory);

/// A pattern straight from one GPU to another.
CheckOutcome check_peer(const Device& from, TestMemory& of_sender, const Device& to, TestMemory& of_receiver);

/// Sweeps with new patterns, in turn with heavy arithmetic, for `seconds`. It finds what fails only when hot.
CheckOutcome check_stress(const Device& gpu, TestMemory& memory, double seconds, const Progress& progress);

}  // namespace gpuenv::probe
