#include "probe/probe.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <future>
#include <list>
#include <thread>

#include "checks/collectives.hpp"
#include "checks/passive.hpp"
#include "env/environment.hpp"
#include "probe/gpu_under_test.hpp"
#include "probe/isolation.hpp"

namespace gpuenv::probe {
namespace {

using NcclWork = std::function<CheckOutcome(const Nccl&, const std::vector<Member>&, const Progress&)>;

/// It changes when the file is replaced.
std::string stamp_of(const Path& file) {
    struct stat status{};
    return stat(file.c_str(), &status) == 0 ? fmt::format("{} {}", status.st_size, status.st_mtime) : "";
}

class Probe {
public:
    Probe(const health::ProbeRequest& request, Reporter& reporter) : request_(request), reporter_(reporter) {}

    void run() {
        check_each_alone();
        check_links();
        check_together();
        on_each_gpu(&GpuUnderTest::look_back);
        // So late that a network card that hangs hides no fault of a GPU.
        check_ports();
        on_each_gpu(&GpuUnderTest::run_trials);
    }

private:
    void on_each_gpu(void (GpuUnderTest::*step)()) {
        std::vector<std::jthread> threads;
        for (GpuUnderTest& tested : gpus_) threads.emplace_back(step, &tested);
    }

    void check_each_alone() {
        std::map<std::string, std::future<Outcomes>> states;
        const auto start_reading_states = [&] {
            for (const FoundGpu& target : driver_.targets) {
                if (target.problem || states.contains(target.gpu.label)) continue;
                states[target.gpu.label] = std::async(
                    std::launch::async, [this, target] { return check_state(request_, reporter_, driver_, target); });
            }
        };
        open_driver(request_, reporter_, driver_, start_reading_states);
        start_reading_states();
        std::vector<std::jthread> threads;
        for (const FoundGpu& target : driver_.targets) {
            if (target.problem) continue;
            threads.emplace_back([&tested = gpus_.emplace_back(request_, reporter_, driver_, target),
                                  &state = states.at(target.gpu.label)] { tested.check_alone(state.get()); });
        }
    }

    [[nodiscard]] std::vector<GpuUnderTest*> usable_gpus() {
        std::vector<GpuUnderTest*> usable;
        for (GpuUnderTest& tested : gpus_) {
            if (tested.is_usable()) usable.push_back(&tested);
        }
        return usable;
    }

    /// One at a time, because GPUs share PCIe switches, and the bandwidth must not depend on the job's size.
    void check_links() {
        for (GpuUnderTest& tested : gpus_) tested.check_host_link();
        const std::vector<GpuUnderTest*> usable = usable_gpus();
        const auto check_pair = [&](const char* check, std::size_t from, std::size_t step) {
            usable[from]->check_link_to(check, *usable[(from + step) % usable.size()]);
        };
        // Each GPU sends to the next, so that each is tried as a source and as a destination.
        for (std::size_t from = 0; from < usable.size(); ++from) check_pair("peer", from, 1);
        for (std::size_t from = 0; from < usable.size(); ++from) {
            for (std::size_t step = 1; step < std::max<std::size_t>(usable.size(), 2); ++step)
                check_pair("peer-pairs", from, step);
        }
    }

    void check_together() {
        const std::vector<GpuUnderTest*> usable = usable_gpus();
        if (usable.empty()) return;
        std::vector<Member> members;
        members.reserve(usable.size());
        for (const GpuUnderTest* tested : usable) members.push_back({&tested->device(), tested->gpu().title()});
        const auto run_nccl = [&](const char* check, const NcclWork& work) {
            const auto with_library = [&](const Progress& progress) {
                return with_nccl(usable, members, work, progress);
            };
            return !request_.wants(check) || reporter_.run(check, {}, with_library).status == Status::passed;
        };
        if (run_nccl("nccl", check_nccl)) run_nccl("nccl-bandwidth", check_nccl_bandwidth);
        run_nccl("nccl-nodes", [&](const Nccl& nccl, auto&, const Progress& progress) {
            // The other nodes count on one rank for each GPU.
            if (members.size() != request_.gpus.size()) throw cannot_run("a GPU that worked before cannot be used");
            health::NcclGroup group = request_.group;
            if (group.id.empty()) {
                group.id = make_nccl_id(nccl);
                reporter_.send({.kind = Event::Kind::nccl_id, .nccl_id = group.id});
            }
            return check_nccl_nodes(nccl, members, group, progress);
        });
    }

    [[nodiscard]] CheckOutcome with_nccl(const std::vector<GpuUnderTest*>& usable, const std::vector<Member>& members,
                                         const NcclWork& work, const Progress& progress) const {
        progress.loading_library();
        const Nccl nccl(request_.nccl, request_.library_path);
        const health::NcclSoftware software{describe_software(nccl), stamp_of(nccl.library.file())};
        const auto passed = request_.nccl_passed_alone.find(usable.front()->gpu().uuid);
        if (usable.size() == 1 && passed != request_.nccl_passed_alone.end() && passed->second == software.whole()) {
            return {Status::skipped, fmt::format("not tried again, because {} has passed on this GPU with this driver "
                                                 "since the last boot",
                                                 nccl.describe())};
        }
        progress.starting();
        for (GpuUnderTest* tested : usable) tested->release_memory();
        CheckOutcome outcome = outcome_of([&] { return work(nccl, members, progress); });
        outcome.software = software;
        return outcome;
    }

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
        use_private_files();
    }
    if (request.checks.empty()) return list_gpus(request, reporter);
    (new Probe(request, reporter))->run();  // The exit frees a GPU's memory faster than calls would.
}

}  // namespace gpuenv::probe
