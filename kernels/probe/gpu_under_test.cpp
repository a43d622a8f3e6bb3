#include "probe/gpu_under_test.hpp"

#include "checks/active.hpp"
#include "checks/checks.hpp"

namespace gpuenv::probe {
namespace {

constexpr auto passive_checks = std::to_array<std::pair<const char*, CheckOutcome (*)(const Board&)>>({
    {"ecc", check_ecc},
    {"ecc-mode", check_ecc_mode},
    {"ecc-rate", check_ecc_rate},
    {"ecc-sram", check_ecc_sram},
    {"remap", check_remap},
    {"recovery", check_recovery},
    {"throttle", check_throttle},
    {"slowdown", check_slowdown},
    {"power-limit", check_power_limit},
    {"pcie-width", check_pcie_width},
    {"pcie-replays", check_pcie_replays},
    {"nvlink", check_nvlink},
    {"nvlink-errors", check_nvlink_errors},
    {"fabric", check_fabric},
    {"fabric-health", check_fabric_health},
    {"leaked-memory", check_leaked_memory},
});

constexpr std::array checks_after_load{"ecc",      "ecc-rate",     "ecc-sram", "remap",
                                       "recovery", "pcie-replays", "nvlink",   "nvlink-errors"};

/// It only warns, whatever it finds.
CheckOutcome on_trial(CheckOutcome outcome, const Device& gpu) {
    if (outcome.status == Status::passed) return outcome;
    if (gpu.has_crashed())
        return {
            .status = Status::warned, .message = outcome.message + health::off_until_boot, .cause = Reason::broke_down};
    if (outcome.status == Status::failed) return {Status::warned, outcome.message};
    return outcome;
}

}  // namespace

Outcomes check_state(const health::ProbeRequest& request, Reporter& reporter, const Driver& driver,
                     const FoundGpu& target) {
    Outcomes outcomes;
    for (const auto& check : passive_checks) {
        const auto extended = outcomes.find(std::string(find_check(check.first)->policy.extends));
        const bool would_say_the_same = extended != outcomes.end() && extended->second.status == Status::failed;
        if (!request.wants(check.first) || would_say_the_same) continue;
        outcomes[check.first] = reporter.run(check.first, {target.gpu.label}, [&](const Progress& progress) {
            // CUDA may be starting the GPUs meanwhile, and NVML then waits for it.
            if (driver.seconds_to_start > 0) progress.starting(driver.seconds_to_start);
            return check.second(driver.board_of(target));
        });
    }
    return outcomes;
}

void GpuUnderTest::run(const std::string& check, const Work& work) {
    if (request_.wants(check) && is_usable())
        is_faulty_ = reporter_.run(check, {gpu().label}, work).status == Status::failed;
}

void GpuUnderTest::run_loaded(const std::string& check, const Work& work) {
    const auto look_at_clocks = [&] {
        if (request_.wants("load-throttle") && target_.own != nullptr) clocks_.look(driver_.board_of(target_));
    };
    run(check, [&](const Progress& progress) {
        const auto watched = [&] {
            CheckOutcome outcome = work({[&](auto... news) {
                look_at_clocks();
                progress.send(news...);
            }});
            look_at_clocks();
            return outcome;
        };
        if (!find_check(check)->policy.is_on_trial) return watched();
        if (device_->has_crashed()) throw cannot_run("an earlier kernel has crashed on this GPU");
        return on_trial(outcome_of(watched), *device_);
    });
}

void GpuUnderTest::check_alone(Outcomes state) {
    state_ = std::move(state);
    since_state_ = {};
    if (request_.wants("processes")) {
        state_["processes"] = reporter_.run("processes", {gpu().label}, [&](auto&) {
            return check_processes(driver_.board_of(target_).nvml, target_.own, request_.caller);
        });
    }
    is_faulty_ = has_any(state_, [](const auto& entry) { return entry.second.status == Status::failed; });
    if (is_faulty_ || !request_.needs_context() || !driver_.cuda || !target_.ordinal) return;
    open_context(state_.contains("processes") && state_.at("processes").measures.contains("processes"));
    run_kernels();
}

void GpuUnderTest::open_context(bool is_busy) {
    const CheckOutcome opened = reporter_.run("context", {gpu().label}, [&](const Progress& progress) -> CheckOutcome {
        if (is_busy) throw cannot_run("the GPU is busy, so no kernel is run on it");
        progress.starting(driver_.seconds_to_start);
        driver_.insist_unless_busy({target_}, [&] { device_.emplace(*driver_.cuda, *target_.ordinal); });
        return {Status::passed,
                fmt::format("sm_{}{}, {} SMs", device_->attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                            device_->attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR), device_->sm_count())};
    });
    if (opened.status == Status::passed) memory_.emplace(*device_);
}

void GpuUnderTest::run_kernels() {
    // The SMs come first, because they write and compare the memory's patterns.
    for (const char* check : {"sm-integer", "sm-fp32", "sm-fp64", "sm-shared", "sm-tensor"})
        run_loaded(check, [&](const Progress& progress) { return check_sms(check, *device_, *memory_, 0, progress); });
    run_loaded("sm-speed", [&](auto&) { return check_arithmetic_speed(*device_, *memory_); });
    std::optional<Sweep> sweep;
    run_loaded("memory", [&](auto&) { return check_memory(*device_, *memory_, sweep); });
    run_loaded("memory-bandwidth", [&](auto&) { return check_memory_bandwidth(*device_, *memory_, sweep); });
    run_loaded("stress", [&](const Progress& progress) {
        return check_stress(*device_, *memory_, request_.stress_seconds - seconds_of_dense_load(), progress);
    });
}

/// The tensor cores draw the most power, so they get a share of the deep level's time.
double GpuUnderTest::seconds_of_dense_load() const {
    return request_.wants("stress") && request_.wants("sm-matrix") ? request_.stress_seconds / 4 : 0;
}

void GpuUnderTest::check_host_link() {
    bool has_copied = false;
    run("host-link", [&](auto&) {
        // A copy from another socket's memory is slower.
        std::optional<NearGpu> near;
        if (driver_.nvml && target_.board != nullptr) near.emplace(*driver_.nvml, target_.board);
        CheckOutcome outcome = probe::check_host_link(*device_, *memory_);
        if (near) add_pcie_state(*driver_.nvml, target_.board, outcome);
        if (near && near->is_refused()) {
            outcome.measures["far_socket"] = 1;
            outcome.message += ", from CPUs that are not next to the GPU";
        }
        has_copied = true;
        return outcome;
    });
    // This replaces the reading of the idle GPU.
    run("pcie-width", [&](auto&) {
        return (has_copied ? check_pcie_width_under_load : check_pcie_width)(driver_.board_of(target_));
    });
}

void GpuUnderTest::check_link_to(const char* check, GpuUnderTest& other) {
    if (!request_.wants(check)) return;
    const health::Subject pair{gpu().label, &other == this ? "" : other.gpu().label};
    // Even after a failure, since the pairs that work show which GPU is at fault.
    is_faulty_ |= reporter_.run(check, pair, [&](auto&) { return measure_peer(other); }).status == Status::failed;
}

CheckOutcome GpuUnderTest::measure_peer(GpuUnderTest& other) {
    if (&other == this) return {Status::skipped, "there is no second GPU"};
    const bool over_nvlink = driver_.nvml && are_joined_by_nvlink(*driver_.nvml, target_.board, other.target_.board);
    CheckOutcome outcome{Status::skipped, "the path is PCIe, and NCCL_P2P_LEVEL is set"};
    if (over_nvlink || !request_.peers_need_nvlink)
        outcome = outcome_of([&] { return check_peer(*device_, *memory_, *other.device_, *other.memory_); });
    outcome.measures["over_nvlink"] = over_nvlink ? 1 : 0;
    outcome.message = fmt::format("to GPU {}: {}", other.gpu().label, outcome.message);
    return outcome;
}

void GpuUnderTest::look_back() {
    // Also after a wrong result, which the counters may explain.
    if (!memory_) return;
    for (const auto& check : passive_checks) {
        const auto before = state_.find(check.first);
        if (before == state_.end() || before->second.status != Status::passed ||
            !contains(checks_after_load, before->first))
            continue;
        if (has_run_trials_ && before->first == "recovery") continue;  // A kernel's crash can lead to that.
        const CheckOutcome after = reporter_.run(check.first, {gpu().label}, [&](auto&) {
            CheckOutcome outcome = check.second(driver_.board_of(target_));
            for (const auto& [counter, earlier] : before->second.measures) {
                if (!outcome.measures.contains(counter) || outcome.measures.at(counter) <= earlier) continue;
                outcome.measures[counter + health::rise_under_load] = outcome.measures.at(counter) - earlier;
                outcome.measures[health::seconds_under_load] = since_state_.elapsed().count();
            }
            if (outcome.status == Status::failed) outcome.message += ", found after the checks' load";
            return outcome;
        });
        is_faulty_ = is_faulty_ || after.status == Status::failed;
        if (after.status == Status::failed) return;
    }
    run("load-throttle", [&](auto&) { return clocks_.outcome(); });
}

void GpuUnderTest::run_trials() {
    for (const Check& check : all_checks) {
        if (!check.policy.is_on_trial || !request_.wants(check.id) || !is_usable()) continue;
        const double seconds = check.id == "sm-matrix" ? seconds_of_dense_load() : 0;
        run_loaded(std::string(check.id), [&](const Progress& progress) {
            return check_sms(check.id, *device_, *memory_, seconds, progress);
        });
        has_run_trials_ = true;
    }
    if (has_run_trials_) look_back();
}

}  // namespace gpuenv::probe
