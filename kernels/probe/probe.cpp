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

constexpr std::array<std::pair<const char*, Finding (*)(const Nvml&, nvmlDevice_t)>, 6> counter_checks{{
    {"ecc", check_ecc},
    {"remap", check_remap},
    {"recovery", check_recovery},
    {"throttle", check_throttle},
    {"nvlink", check_nvlink},
    {"fabric", check_fabric},
}};

constexpr std::array<std::pair<const char*, Finding (*)(const Device&)>, 7> kernel_checks{{
    {"memory", check_memory},
    {"memory-bandwidth", check_memory_bandwidth},
    {"sm-integer", [](const Device& gpu) { return check_unit(gpu, Unit::integer); }},
    {"sm-fp32", [](const Device& gpu) { return check_unit(gpu, Unit::fp32); }},
    {"sm-fp64", [](const Device& gpu) { return check_unit(gpu, Unit::fp64); }},
    {"sm-shared", [](const Device& gpu) { return check_unit(gpu, Unit::shared); }},
    {"sm-tensor", [](const Device& gpu) { return check_unit(gpu, Unit::tensor); }},
}};

/// One GPU on its way through the checks.
struct Subject {
    const Target& target;
    std::optional<Device> device{};
    bool faulty = false;

    [[nodiscard]] bool is_usable() const { return device && !faulty; }
};

class Probe {
public:
    Probe(const health::Order& order, Reporter& reporter) : order_(order), reporter_(reporter) {}

    void run() {
        open_driver(order_, reporter_, driver_);
        for (const Target& target : driver_.targets) {
            if (target.trouble.empty()) subjects_.push_back({target});
        }
        {
            std::vector<std::jthread> threads;
            for (Subject& subject : subjects_) threads.emplace_back([&] { check_alone(subject); });
        }
        // One at a time, because GPUs share PCIe switches, and the figures must not depend on the job's size.
        std::vector<Subject*> usable;
        for (Subject& subject : subjects_) {
            if (subject.is_usable()) run_check("host-link", subject, [&](auto&) { return measure_host_link(subject); });
            if (subject.is_usable()) usable.push_back(&subject);
        }
        for (std::size_t i = 0; i < usable.size(); ++i) {
            run_check("peer", *usable[i],
                      [&](auto&) { return measure_peer(*usable[i], *usable[(i + 1) % usable.size()]); });
        }
        check_together();
    }

private:
    /// Returns the status, or `passed` for a check that is not ordered.
    Status run_check(const std::string& check, Subject& subject, const std::function<Finding(const Progress&)>& work) {
        if (!order_.wants(check)) return Status::passed;
        const Status status = reporter_.run(check, subject.target.gpu.label, work).status;
        subject.faulty = subject.faulty || status == Status::failed;
        return status;
    }

    [[nodiscard]] const Nvml& nvml_for(const Target& target) const {
        if (!driver_.nvml) throw Stop(Status::skipped, driver_.why_no_nvml);
        if (target.own == nullptr) throw Stop(Status::skipped, "NVML does not list this GPU");
        return *driver_.nvml;
    }

    void check_alone(Subject& subject) {
        const Target& target = subject.target;
        for (const auto& check : counter_checks) {
            run_check(check.first, subject, [&](auto&) { return check.second(nvml_for(target), target.board); });
        }
        const Status use = run_check(
            "processes", subject, [&](auto&) { return check_processes(nvml_for(target), target.own, order_.caller); });
        const auto needs_context = [](const std::string& id) { return find_check(id)->level > Level::passive; };
        if (!has_any(order_.checks, needs_context)) return;
        if (subject.faulty || !driver_.cuda || !target.ordinal) return;

        const Finding opened = reporter_.run("context", target.gpu.label, [&](auto&) -> Finding {
            if (use == Status::warned) return {Status::skipped, "the GPU is busy, so it is left alone"};
            const Device& gpu = subject.device.emplace(*driver_.cuda, *target.ordinal);
            return {Status::passed,
                    fmt::format("sm_{}{}, {} SMs", gpu.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                                gpu.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
                                gpu.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT))};
        });
        subject.faulty = opened.status != Status::passed;
        for (const auto& check : kernel_checks) {
            if (subject.is_usable())
                run_check(check.first, subject, [&](auto&) { return check.second(*subject.device); });
        }
        if (!subject.is_usable()) return;
        run_check("stress", subject, [&](const Progress& progress) {
            return check_stress(*subject.device, order_.stress_seconds, progress);
        });
    }

    [[nodiscard]] Finding measure_host_link(const Subject& subject) const {
        Finding finding = check_host_link(*subject.device);
        if (driver_.nvml && subject.target.board != nullptr)
            add_pcie_state(*driver_.nvml, subject.target.board, finding);
        return finding;
    }

    /// Each GPU sends to the next, so that each is tried as a source and as a destination.
    [[nodiscard]] Finding measure_peer(const Subject& from, const Subject& to) const {
        if (&from == &to) return {Status::skipped, "there is no second GPU"};
        Finding finding{};
        try {
            finding = check_peer(*from.device, *to.device);
            if (driver_.nvml) add_peer_path(*driver_.nvml, from.target.board, to.target.board, finding);
        } catch (const Stop& stop) {
            finding = {stop.status(), stop.what()};
        }
        finding.message = fmt::format("to GPU {}: {}", to.target.gpu.label, finding.message);
        finding.peer = to.target.gpu.label;
        return finding;
    }

    void check_together() {
        std::vector<Member> members;
        for (const Subject& subject : subjects_) {
            if (subject.is_usable()) members.push_back({&*subject.device, subject.target.gpu.title()});
        }
        if (members.empty()) return;
        if (order_.wants("nccl")) {
            reporter_.run("nccl", "",
                          [&](const Progress& progress) { return check_nccl(open_nccl(), members, progress); });
        }
        if (order_.wants("nccl-nodes")) {
            reporter_.run("nccl-nodes", "", [&](const Progress& progress) {
                return check_nccl_nodes(open_nccl(), members.front(), order_.rank, order_.ranks, progress);
            });
        }
    }

    [[nodiscard]] Nccl open_nccl() const { return {order_.nccl, order_.library_path}; }

    const health::Order& order_;
    Reporter& reporter_;
    Driver driver_;
    std::list<Subject> subjects_;
};

}  // namespace

void carry_out(const health::Order& order, Reporter& reporter) {
    if (order.private_network && order.wants("nccl")) enter_private_network();
    order.checks.empty() ? list_gpus(order, reporter) : Probe(order, reporter).run();
}

}  // namespace gpuenv::probe
