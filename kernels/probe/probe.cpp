#include "probe/probe.hpp"

#include <unistd.h>

#include <list>
#include <thread>

#include "checks/collectives.hpp"
#include "checks/compute.hpp"
#include "checks/links.hpp"
#include "checks/memory.hpp"
#include "checks/passive.hpp"
#include "checks/ports.hpp"
#include "checks/stress.hpp"
#include "config/checks.hpp"
#include "env/environment.hpp"
#include "probe/driver.hpp"
#include "probe/isolation.hpp"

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

constexpr auto kernel_checks = std::to_array<std::pair<const char*, CheckOutcome (*)(const Device&)>>({
    {"memory", check_memory},
    {"memory-bandwidth", check_memory_bandwidth},
    {"sm-integer", [](const Device& gpu) { return check_unit(gpu, Unit::integer); }},
    {"sm-fp32", [](const Device& gpu) { return check_unit(gpu, Unit::fp32); }},
    {"sm-fp64", [](const Device& gpu) { return check_unit(gpu, Unit::fp64); }},
    {"sm-shared", [](const Device& gpu) { return check_unit(gpu, Unit::shared); }},
    {"sm-tensor", [](const Device& gpu) { return check_unit(gpu, Unit::tensor); }},
    {"sm-bf16", [](const Device& gpu) { return check_unit(gpu, Unit::bf16); }},
    {"sm-speed", check_arithmetic_speed},
});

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
            if (!target.problem) gpus_.push_back({target});
        }
        {
            std::vector<std::jthread> threads;
            for (GpuUnderTest& tested : gpus_) threads.emplace_back([&] { check_alone(tested); });
        }
        check_links();
        check_together();
        // Last, so that a network card that hangs hides no fault of a GPU.
        check_ports();
    }

private:
    /// Returns the status, or `passed` for a check that is not requested.
    Status run_check(const std::string& check, GpuUnderTest& tested,
                     const std::function<CheckOutcome(const Progress&)>& work, const std::string& peer = "") {
        if (!request_.wants(check)) return Status::passed;
        const Status status = reporter_.run(check, {tested.target.gpu.label, peer}, work).status;
        tested.faulty = tested.faulty || status == Status::failed;
        return status;
    }

    void check_alone(GpuUnderTest& tested) {
        const FoundGpu& target = tested.target;
        Strings failed;
        for (const auto& check : passive_checks) {
            if (contains(failed, find_check(check.first)->policy.extends)) continue;  // It would only say the same.
            const Status status =
                run_check(check.first, tested, [&](auto&) { return check.second(driver_.board_of(target)); });
            if (status == Status::failed) failed.emplace_back(check.first);
        }
        bool is_busy = false;
        run_check("processes", tested, [&](auto&) {
            CheckOutcome outcome = check_processes(driver_.board_of(target).nvml, target.own, request_.caller);
            is_busy = outcome.measures.contains("processes");
            return outcome;
        });
        const auto needs_context = [](const std::string& id) { return find_check(id)->level > Level::passive; };
        if (!has_any(request_.checks, needs_context)) return;
        if (tested.faulty || !driver_.cuda || !target.ordinal) return;

        const CheckOutcome opened =
            reporter_.run("context", {target.gpu.label}, [&](const Progress& progress) -> CheckOutcome {
                if (is_busy) throw cannot_run("the GPU is busy, so no kernel is run on it");
                progress.starting(driver_.seconds_to_start);
                driver_.insist_unless_busy({target}, [&] { tested.device.emplace(*driver_.cuda, *target.ordinal); });
                const Device& gpu = *tested.device;
                return {Status::passed,
                        fmt::format("sm_{}{}, {} SMs", gpu.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                                    gpu.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
                                    gpu.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT))};
            });
        tested.faulty = opened.status != Status::passed;
        run_kernels(tested);
    }

    void run_kernels(GpuUnderTest& tested) {
        LoadWatch clocks;
        const auto look_at_clocks = [&] {
            if (request_.wants("load-throttle") && tested.target.own != nullptr)
                clocks.look(driver_.board_of(tested.target));
        };
        for (const auto& check : kernel_checks) {
            if (!tested.is_usable()) return;
            run_check(check.first, tested, [&](auto&) {
                CheckOutcome outcome = check.second(*tested.device);
                look_at_clocks();
                return outcome;
            });
        }
        if (!tested.is_usable()) return;
        run_check("stress", tested, [&](const Progress& progress) {
            return check_stress(*tested.device, request_.stress_seconds, {[&](auto... news) {
                look_at_clocks();
                progress.send(news...);
            }});
        });
        run_check("load-throttle", tested, [&](auto&) { return clocks.outcome(); });
    }

    /// One at a time, because GPUs share PCIe switches, and the bandwidth must not depend on the job's size.
    void check_links() {
        std::vector<GpuUnderTest*> usable;
        for (GpuUnderTest& tested : gpus_) {
            if (tested.is_usable()) run_check("host-link", tested, [&](auto&) { return measure_host_link(tested); });
            if (tested.is_usable()) usable.push_back(&tested);
        }
        const auto check_pair = [&](const char* check, std::size_t from, std::size_t step) {
            const GpuUnderTest& to = *usable[(from + step) % usable.size()];
            run_check(
                check, *usable[from], [&](auto&) { return measure_peer(*usable[from], to); },
                usable.size() > 1 ? to.target.gpu.label : "");
        };
        // Each GPU sends to the next, so that each is tried as a source and as a destination.
        for (std::size_t from = 0; from < usable.size(); ++from) check_pair("peer", from, 1);
        for (std::size_t from = 0; from < usable.size(); ++from) {
            for (std::size_t step = 1; step < std::max<std::size_t>(usable.size(), 2); ++step)
                check_pair("peer-pairs", from, step);
        }
    }

    [[nodiscard]] CheckOutcome measure_host_link(const GpuUnderTest& tested) const {
        CheckOutcome outcome = check_host_link(*tested.device);
        if (driver_.nvml && tested.target.board != nullptr) add_pcie_state(*driver_.nvml, tested.target.board, outcome);
        return outcome;
    }

    [[nodiscard]] CheckOutcome measure_peer(const GpuUnderTest& from, const GpuUnderTest& to) const {
        if (&from == &to) return {Status::skipped, "there is no second GPU"};
        const bool over_nvlink =
            driver_.nvml && are_joined_by_nvlink(*driver_.nvml, from.target.board, to.target.board);
        CheckOutcome outcome{Status::skipped, "the path is PCIe, and NCCL_P2P_LEVEL is set"};
        if (over_nvlink || !request_.peers_need_nvlink)
            outcome = outcome_of([&] { return check_peer(*from.device, *to.device); });
        outcome.measures["over_nvlink"] = over_nvlink ? 1 : 0;
        outcome.message = fmt::format("to GPU {}: {}", to.target.gpu.label, outcome.message);
        return outcome;
    }

    void check_together() {
        std::vector<Member> members;
        for (const GpuUnderTest& tested : gpus_) {
            if (tested.is_usable()) members.push_back({&*tested.device, tested.target.gpu.title()});
        }
        if (members.empty()) return;
        const auto run_nccl = [&](const char* check, auto work) {
            if (!request_.wants(check)) return true;
            return reporter_
                       .run(check, {},
                            [&](const Progress& progress) {
                                progress.loading_library();
                                const Nccl nccl(request_.nccl, request_.library_path);
                                progress.starting();
                                CheckOutcome outcome = outcome_of([&] { return work(nccl, members, progress); });
                                outcome.software = describe_software(nccl);
                                return outcome;
                            })
                       .status == Status::passed;
        };
        if (run_nccl("nccl", check_nccl)) run_nccl("nccl-bandwidth", check_nccl_bandwidth);
        run_nccl("nccl-nodes", [&](const Nccl& nccl, auto&, const Progress& progress) {
            // The other nodes count on one rank for each GPU.
            if (members.size() != request_.gpus.size()) throw cannot_run("a GPU that worked before cannot be used");
            health::NcclGroup group = request_.group;
            if (group.id.empty()) reporter_.announce_id(group.id = make_nccl_id(nccl));
            return check_nccl_nodes(nccl, members, group, progress);
        });
    }

    /// All that decides whether NCCL works, other than the hardware.
    [[nodiscard]] std::string describe_software(const Nccl& nccl) const {
        std::string text = fmt::format("{}, driver {}", nccl.describe(), driver_.version);
        for (const auto& [name, value] : read_environment(environ)) {
            if (name.starts_with("NCCL_") && !name.starts_with("NCCL_DEBUG"))
                text += fmt::format(" {}={}", name, value);
        }
        return text + " " + read_if_possible("/etc/nccl.conf");
    }

    void check_ports() {
        for (const auto& [check, read] :
             {std::pair{"port-state", &check_port_state}, {"port-errors", &check_port_errors}}) {
            if (!request_.wants(check)) continue;
            const std::vector<Port> ports = list_ports();
            if (ports.empty())
                reporter_.report(check, {}, {Status::skipped, "this node has no InfiniBand, RoCE or EFA port"});
            for (const Port& port : ports)
                reporter_.run(check, {.port = port.name}, [&, read = read](auto&) { return read(port); });
        }
    }

    const health::ProbeRequest& request_;
    Reporter& reporter_;
    Driver driver_;
    std::list<GpuUnderTest> gpus_;
};

}  // namespace

void run_request(const health::ProbeRequest& request, Reporter& reporter) {
    if (request.scope == health::ProbeRequest::Scope::none) return;
    if (request.isolates_nccl && request.wants("nccl")) {
        enter_private_network();
        use_private_shared_memory();
    }
    request.checks.empty() ? list_gpus(request, reporter) : Probe(request, reporter).run();
}

}  // namespace gpuenv::probe
