#pragma once

#include "checks/sm_answers.hpp"
#include "checks/sm_tests.hpp"
#include "checks/test_memory.hpp"

namespace gpuenv::probe {

/// One test on one GPU. Each launch has a seed of its own and is verified, and throws StopCheck if it is wrong.
class SmRun {
public:
    SmRun(const Device& gpu, TestMemory& memory, const SmTest& test);

    /// Launches it with more and more work, until it reaches every SM and takes the test's time by the GPU's clock.
    SmAnswers calibrate();
    /// Once more, with as much work.
    SmAnswers repeat();

    // The parts of `repeat`, without the verdict.
    void fill_table(u64 seed) const;
    std::vector<device::Answer> launch(const device::Task& task, const std::function<void()>& meanwhile = [] {});
    [[nodiscard]] device::Task task(u64 seed, u32 rounds) const;

    [[nodiscard]] u32 rounds() const { return rounds_; }
    [[nodiscard]] std::size_t blocks() const { return gpu_.sm_count() * test_.blocks_per_sm * crowding_; }

private:
    const Device& gpu_;
    SmTest test_;
    Buffer table_;
    u32 shared_bytes_ = 0;
    u32 rounds_ = 0;
    u32 crowding_ = 1;  ///< Nothing assigns a block to an SM, so only more blocks can reach one that had none.
};

}  // namespace gpuenv::probe
