#pragma once

#include "api/device.hpp"
#include "checks/outcome.hpp"

namespace gpuenv::probe {

enum class Unit { integer, fp32, fp64, shared, tensor, bf16 };

/// One kernel's work with one seed, and the answer that the host gets for it.
class KnownAnswer {
public:
    /// `effort` multiplies the work. Throws StopCheck if the GPU has no such unit.
    KnownAnswer(const Device& gpu, Unit unit, u32 effort);

    /// Runs it until every SM has answered, with `blocks_per_sm` at first. Throws StopCheck if an SM is wrong.
    [[nodiscard]] CheckOutcome run(u32 blocks_per_sm) const;

private:
    [[nodiscard]] std::vector<device::Answer> collect(std::size_t blocks) const;

    const Device& gpu_;
    const char* kernel_ = nullptr;
    u64 seed_;
    u32 amount_ = 0;  ///< The kernel's last argument: rounds, words or batches.
    u32 shared_bytes_ = 0;
    u64 expected_ = 0;
};

CheckOutcome check_unit(const Device& gpu, Unit unit);
/// The figure is for comparing a GPU with itself and its siblings. It is far below the peak.
CheckOutcome check_arithmetic_speed(const Device& gpu);

}  // namespace gpuenv::probe
