#include "probe/probe.hpp"

#include <list>
#include <thread>

#include "checks/collectives.hpp"
#include "checks/compute.hpp"
#include "checks/counters.hpp"
#include "checks/links.hpp"
#include "checks/memory.hpp"
#include "checks/stress.hpp"
#include "config/checks.hpp"
#include "probe/driver.hpp"
#include "probe/private_network.hpp"

namespace gpuenv::probe {
namespace {

constexpr std::array<std::pair<const char*, CheckOutcome (*)(const Nvml&, nvmlDevice_t)>, 6> counter_checks{{
    {"ecc", check_ecc},
    {"remap", check_remap},
    {"recovery", check_recovery},
    {"throttle", check_throttle},
    {"nvlink", check_nvlink},
    {"fabric", check_fabric},
}};

constexpr std::array<std::pair<const char*, CheckOutcome (*)(const Device&)>, 7> kernel_checks{{
    {"memory", check_memory},
    {"memory-bandwidth", check_memory_bandwidth},
    {"sm-integer", [](const Device& gpu) { return check_unit(gpu, Unit::integer); }},
    {"sm-fp32", [](const Device& gpu) { return check_unit(gpu, Unit::fp32); }},
    {"sm-fp64", [](const Device& gpu) { return check_unit(gpu, Unit::fp64); }},
    {"sm-shared", [](const Device& gpu) { return check_unit(gpu, Unit::shared); }},
    {"sm-tensor", [](const Device& gpu) { return check_unit(gpu, Unit::tensor); }},
}};

/// One GPU on its way through the checks.
struct GpuUnderTest {
    const FoundGpu& target;
    std::optional<Device> device{};
    bool faulty = false;

    [[nodiscard]] bool is_usable() const { return device && !faulty; }
};

class Probe {
public:
    Probe(const health::ProbeRequest& request, Reporter& reporter) : request_(request), reporter_(reporter) {}

    void run() {
        open_driver(request_, reporter_, driver_);
        for (const FoundGpu& target : driver_.targets) {
            if (target.problem.empty()) gpus_.push_back({target});
        }
        {
            std::vector<std::jthread> threads;
            for (GpuUnderTest& tested : gpus_) threads.emplace_back([&] { check_alone(tested); });
        }
        // One at a time, because GPUs share PCIe switches, and the bandwidth must not depend on the job's size.
        std::vector<GpuUnderTest*> usable;
        for (GpuUnderTest& tested : gpus_) {
            if (tested.is_usable()) run_check("host-link", tested, [&](auto&) { return measure_host_link(tested); });
            if (tested.is_usable()) usable.push_back(&tested);
        }
        for (std::size_t i = 0; i < usable.size(); ++i) {
            run_check("peer", *usable[i],
                      [&](auto&) { return measure_peer(*usable[i], *usable[(i + 1) % usable.size()]); });
        }
        check_together();
    }

private:
    /// Returns the status, or `passed` for a check that is not requested.
    Status run_check(const std::string& check, GpuUnderTest& tested,
                     const std::function<CheckOutcome(const Progress&)>& work) {
        if (!request_.wants(check)) return Status::passed;
        const Status status = reporter_.run(check, tested.target.gpu.label, work).status;
        tested.faulty = tested.faulty || status == Status::failed;
        return status;
    }

    [[nodiscard]] const Nvml& nvml_for(const FoundGpu& target) const {
        if (!driver_.nvml) throw StopCheck(Status::skipped, driver_.why_no_nvml);
        if (target.own == nullptr) throw StopCheck(Status::skipped, "NVML does not list this GPU");
        return *driver_.nvml;
    }

    void check_alone(GpuUnderTest& tested) {
        const FoundGpu& target = tested.target;
        for (const auto& check : counter_checks) {
            run_check(check.first, tested, [&](auto&) { return check.second(nvml_for(target), target.board); });
        }
        const Status use = run_check(
            "processes", tested, [&](auto&) { return check_processes(nvml_for(target), target.own, request_.caller); });
        const auto needs_context = [](const std::string& id) { return find_check(id)->level > Level::passive; };
        if (!has_any(request_.checks, needs_context)) return;
        if (tested.faulty || !driver_.cuda || !target.ordinal) return;

        const CheckOutcome opened = reporter_.run("context", target.gpu.label, [&](auto&) -> CheckOutcome {
            if (use == Status::warned) return {Status::skipped, "the GPU is busy, so no kernel is run on it"};
            const Device& gpu = tested.device.emplace(*driver_.cuda, *target.ordinal);
            return {Status::passed,
                    fmt::format("sm_{}{}, {} SMs", gpu.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                                gpu.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
                                gpu.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT))};
        });
        tested.faulty = opened.status != Status::passed;
        for (const auto& check : kernel_checks) {
            if (tested.is_usable()) run_check(check.first, tested, [&](auto&) { return check.second(*tested.device); });
        }
        if (!tested.is_usable()) return;
        run_check("stress", tested, [&](const Progress& progress) {
            return check_stress(*tested.device, request_.stress_seconds, progress);
        });
    }

    [[nodiscard]] CheckOutcome measure_host_link(const GpuUnderTest& tested) const {
        CheckOutcome outcome = check_host_link(*tested.device);
        if (driver_.nvml && tested.target.board != nullptr) add_pcie_state(*driver_.nvml, tested.target.board, outcome);
        return outcome;
    }

    /// Each GPU sends to the next, so that each is tried as a source and as a destination.
    [[nodiscard]] CheckOutcome measure_peer(const GpuUnderTest& from, const GpuUnderTest& to) const {
        if (&from == &to) return {Status::skipped, "there is no second GPU"};
        CheckOutcome outcome{};
        try {
            outcome = check_peer(*from.device, *to.device);
            if (driver_.nvml) add_peer_path(*driver_.nvml, from.target.board, to.target.board, outcome);
        } catch (const StopCheck& stop) {
            outcome = {stop.status(), stop.what()};
        }
        outcome.message = fmt::format("to GPU {}: {}", to.target.gpu.label, outcome.message);
        outcome.peer = to.target.gpu.label;
        return outcome;
    }

    void check_together() {
        std::vector<Member> members;
        for (const GpuUnderTest& tested : gpus_) {
            if (tested.is_usable()) members.push_back({&*tested.device, tested.target.gpu.title()});
        }
        if (members.empty()) return;
        if (request_.wants("nccl")) {
            reporter_.run("nccl", "",
                          [&](const Progress& progress) { return check_nccl(open_nccl(), members, progress); });
        }
        if (request_.wants("nccl-nodes")) {
            reporter_.run("nccl-nodes", "", [&](const Progress& progress) {
                return check_nccl_nodes(open_nccl(), members.front(), request_.rank, request_.ranks, progress);
            });
        }
    }

    [[nodiscard]] Nccl open_nccl() const { return {request_.nccl, request_.library_path}; }

    const health::ProbeRequest& request_;
    Reporter& reporter_;
    Driver driver_;
    std::list<GpuUnderTest> gpus_;
};

}  // namespace

void run_request(const health::ProbeRequest& request, Reporter& reporter) {
    if (request.private_network && request.wants("nccl")) enter_private_network();
    request.checks.empty() ? list_gpus(request, reporter) : Probe(request, reporter).run();
}

}  // namespace gpuenv::probe
