#pragma once

#include "base/time.hpp"
#include "checks/active.hpp"
#include "probe/driver.hpp"

namespace gpuenv::probe {

/// By the check's id.
using Outcomes = std::map<std::string, CheckOutcome>;

/// The passive checks of one GPU that need nothing of CUDA.
Outcomes check_state(const health::ProbeRequest& request, Reporter& reporter, const Driver& driver,
                     const FoundGpu& target);

/// One GPU on its way through the checks. Its steps are in their order.
class GpuUnderTest {
public:
    GpuUnderTest(const health::ProbeRequest& request, Reporter& reporter, const Driver& driver, const FoundGpu& target)
        : request_(request), reporter_(reporter), driver_(driver), target_(target) {}

    /// Makes a context if the GPU is sound and free, and runs the kernels that need no other GPU. `state` is from
    /// `check_state`.
    void check_alone(Outcomes state);
    void check_host_link();
    /// `check` is "peer" or "peer-pairs".
    void check_link_to(const char* check, GpuUnderTest& other);
    void release_memory() { memory_->release(); }
    /// Judges the error counters and the clocks after the load. ECC and retries hide most faults from a comparison.
    void look_back();
    /// The checks that can only warn. It looks back once more.
    void run_trials();

    [[nodiscard]] bool is_usable() const { return memory_ && !is_faulty_; }
    [[nodiscard]] const Device& device() const { return *device_; }
    [[nodiscard]] const health::Gpu& gpu() const { return target_.gpu; }

private:
    using Work = std::function<CheckOutcome(const Progress&)>;

    /// Does nothing unless the check is requested and the GPU is usable.
    void run(const std::string& check, const Work& work);
    /// The same, and it looks at the clocks whenever the work makes progress.
    void run_loaded(const std::string& check, const Work& work);
    void open_context(bool is_busy);
    void run_kernels();
    [[nodiscard]] CheckOutcome measure_peer(GpuUnderTest& other);
    [[nodiscard]] double seconds_of_dense_load() const;

    const health::ProbeRequest& request_;
    Reporter& reporter_;
    const Driver& driver_;
    const FoundGpu& target_;
    Outcomes state_;
    Stopwatch since_state_;
    std::optional<Device> device_;
    std::optional<TestMemory> memory_;
    LoadWatch clocks_;
    bool is_faulty_ = false;
    bool has_run_trials_ = false;
};

}  // namespace gpuenv::probe
