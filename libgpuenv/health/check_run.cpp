#include "health/check_run.hpp"

#include "base/time.hpp"
#include "health/baseline.hpp"
#include "health/history.hpp"
#include "health/metrics.hpp"
#include "health/xid.hpp"

namespace gpuenv::health {
namespace {

/// One plan being carried out: a run of the probe, and further ones where the first leaves doubt.
class CheckRun {
public:
    explicit CheckRun(const Plan& plan) : plan_(plan), history_(load_history(plan.state_dir)) {}

    Report run(Strings& notices) {
        const Stopwatch watch;
        report_.level = plan_.level;
        probe(plan_.request);
        for (const Gpu& gpu : std::vector(report_.gpus)) {
            if (gpu.deferred && !cut_short_ && plan_.request.wants("context"))
                probe(request_for({gpu}, active_checks_of_one_gpu()));
        }
        check_baselines();
        const auto log = plan_.request.wants("xid") ? read_kernel_log() : std::nullopt;
        check_kernel_log(log, history_);
        add_skipped_checks(plan_, cut_short_, report_);
        try {
            // A busy disk can keep another prolog writing for a while, but after a hang the verdict is due.
            update_history(plan_.state_dir, Seconds(cut_short_ ? 0.5 : 10),
                           [&](History& history) { remember(log, history, notices); });
        } catch (const Error& error) {
            if (plan_.consumes_xids) {
                notices.emplace_back(error.what());
                check_kernel_log(log, {});  // A position in the log that cannot move on would blame one line for ever.
            }
        }
        report_.seconds = watch.elapsed().count();
        return report_;
    }

private:
    using End = ProbeRun::End;

    [[nodiscard]] ProbeRequest request_for(std::vector<Gpu> gpus, Strings checks) const {
        ProbeRequest request = plan_.request;
        request.scope = ProbeRequest::Scope::listed;
        request.gpus = std::move(gpus);
        request.checks = std::move(checks);
        return request;
    }

    [[nodiscard]] Strings active_checks_of_one_gpu() const {
        Strings checks = plan_.request.checks;
        std::erase_if(checks, [](const std::string& id) {
            return (find_check(id)->level == Level::passive && id != "processes") || id == "nccl";
        });
        return checks;
    }

    void probe(const ProbeRequest& request) {
        ProbeRun run = run_probe(request, plan_.setup);
        // One crash proves little. Whatever was found before it still stands.
        const bool try_again = run.end == End::crashed && run.report.with_status(Status::failed).empty();
        if (try_again) run = run_probe(request, plan_.setup);
        for (const Gpu& gpu : run.report.gpus) report_.put(gpu);
        for (const Result& result : run.report.results) {
            if (request.wants(result.check) || result.status == Status::failed) report_.put(result);
        }
        if (run.end == End::finished) return;
        cut_short_ = run.end == End::stopped ? run.cause : "the probe did not get this far";
        if (run.end != End::stopped) blame(run, request);
    }

    void blame(const ProbeRun& run, const ProbeRequest& request) {
        // With nothing under way, it was starting or ending, and only the driver does anything then.
        Result result = run.unfinished.empty() ? Result{"driver", "", Status::failed, ""} : run.unfinished.front();
        result.status = Status::failed;
        result.message = run.cause;
        if (result.check == "nccl") {
            // NCCL is no part of the node, and on eight healthy GPUs it can take a minute to start.
            if (run.end == End::crashed || !run.had_progress) result.status = Status::warned;
            if (run.end == End::hung && !run.had_progress)
                result.message += " while starting; if NCCL is only slow to start, raise gate.timeout_s";
            if (run.end == End::hung) result = retry_nccl_without_p2p(request, result);
        }
        report_.put(result);
    }

    [[nodiscard]] Result retry_nccl_without_p2p(const ProbeRequest& first, Result hang) const {
        if (text_of(plan_.setup.environment, "NCCL_P2P_DISABLE") == "1") return hang;
        ProbeSetup setup = plan_.setup;
        setup.environment["NCCL_P2P_DISABLE"] = "1";
        ProbeRequest request = first;
        request.checks = {"nccl"};
        const ProbeRun run = run_probe(request, setup);
        const Result* second = run.report.find("nccl", "");
        if (second != nullptr && second->status == Status::passed) {
            hang.status = Status::warned;
            hang.message +=
                ", but works with NCCL_P2P_DISABLE=1: turn ACS and the IOMMU off, or set that variable in the "
                "partition's env";
        } else {
            hang.message += ", and NCCL_P2P_DISABLE=1 does not fix it";
        }
        return hang;
    }

    void check_baselines() {
        for (const Result& result : std::vector(report_.results)) {
            auto doubt = compare_with_baseline(result, report_, history_);
            if (doubt && doubt->status == Status::failed && result.measures.contains("gb_per_s"))
                doubt = retest(*doubt);
            if (doubt) report_.put(*doubt);
        }
    }

    /// A second measurement, in a new process and with no other GPU at work, decides.
    [[nodiscard]] Result retest(Result slow) const {
        std::vector gpus{*report_.find_gpu(slow.gpu)};
        if (const Gpu* peer = report_.find_gpu(slow.peer)) gpus.push_back(*peer);
        const ProbeRun run =
            cut_short_ ? ProbeRun() : run_probe(request_for(gpus, {"processes", slow.check}), plan_.setup);
        const Result* second = run.report.find(slow.check, slow.gpu);
        if (second == nullptr || second->status == Status::skipped) {
            slow.status = Status::warned;
            slow.message += "; it could not be measured again";
            return slow;
        }
        Result judged = compare_with_baseline(*second, report_, history_).value_or(*second);
        judged.message += ", in a second measurement";
        return judged;
    }

    void check_kernel_log(const std::optional<KernelLog>& log, const History& history) {
        for (const Gpu& gpu : report_.gpus) {
            if (!plan_.request.wants("xid") || gpu.bus.empty()) continue;
            report_.put(
                log ? check_xids(*log, gpu, history.contains(gpu.bus) ? history.at(gpu.bus) : GpuHistory())
                    : Result{"xid", gpu.label, Status::skipped, "this user is not allowed to read the kernel log"});
        }
    }

    void remember(const std::optional<KernelLog>& log, History& history, Strings& notices) const {
        remember_measurements(report_, history);
        remember_statuses(report_, history);
        for (const Gpu& gpu : report_.gpus) {
            if (log && plan_.consumes_xids && !gpu.bus.empty()) mark_as_read(*log, history[gpu.bus]);
        }
        try {
            if (!plan_.prometheus_file.empty()) replace_file(plan_.prometheus_file, prometheus_text(history));
        } catch (const Error& error) {
            notices.emplace_back(error.what());
        }
    }

    const Plan& plan_;
    History history_;
    Report report_;
    std::optional<std::string> cut_short_;
};

}  // namespace

Report run_planned_checks(const Plan& plan, Strings& notices) {
    return CheckRun(plan).run(notices);
}

}  // namespace gpuenv::health
