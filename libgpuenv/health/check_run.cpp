#include "health/check_run.hpp"

#include <unistd.h>

#include "base/time.hpp"
#include "health/against_history.hpp"
#include "health/logbook/logbook_update.hpp"
#include "health/metrics.hpp"
#include "health/trials.hpp"

namespace gpuenv::health {
namespace {

/// One plan being carried out: a run of the probe, and further ones where the first leaves doubt.
class CheckRun {
public:
    CheckRun(Plan plan, const StateDirectory& state) : plan_(std::move(plan)), state_(state) {}

    CheckResults run() {
        plan_.setup.since_first_check = {};
        report_.level = plan_.level;
        apply_history();
        if (plan_.request.wants("xid")) log_before_ = kernel_log_.read().value_or(KernelLog()).last_position;
        probe(plan_.request);
        if (!cut_short_ && plan_.request.wants("port-state")) {
            for (const Result& port : missing_ports(report_, history_)) report_.put(port);
        }
        for (const Gpu& gpu : std::vector(report_.gpus)) {
            if (gpu.deferred && !cut_short_ && plan_.request.wants("context"))
                probe(plan_.request.narrowed_to({gpu}, active_checks_of_one_gpu()));
        }
        compare_with_history();
        check_kernel_log();
        add_skipped_checks(plan_, cut_short_, report_);
        report_.seconds = plan_.setup.since_first_check.elapsed().count();
        results_.is_cut_short = cut_short_.has_value();
        return results_;
    }

private:
    using End = ProbeRun::End;

    void apply_history() {
        for (const std::string& check : checks_broken_down(history_, results_.time.boot)) turn_off(check);
        if (plan_.may_reuse_nccl) plan_.request.nccl_passed_alone = nccl_passed_alone(history_, results_.time.boot);
        plan_.request.starts_cuda = plan_.level > Level::passive || has_cuda_failed();
    }

    [[nodiscard]] bool has_cuda_failed() const {
        return has_any(history_, [](const auto& entry) {
            return has_any(entry.second.statuses, [](const auto& last) {
                return contains(std::array{"driver", "uvm", "present"}, last.first) &&
                       last.second == status_name(Status::failed);
            });
        });
    }

    void turn_off(const std::string& check) {
        plan_.skip(check, "it crashed or hung on this node, so it is off until the next boot");
    }

    [[nodiscard]] bool has_broken_down() const {
        return has_any(report_.results, [](const Result& result) { return result.cause == Reason::broke_down; });
    }

    [[nodiscard]] Strings active_checks_of_one_gpu() const {
        Strings checks = plan_.request.checks;
        std::erase_if(checks, [](const std::string& id) {
            const Check& check = *find_check(id);
            return (check.level == Level::passive && id != "processes") || check.subject == SubjectKind::node;
        });
        return checks;
    }

    void probe(const ProbeRequest& request) {
        ProbeRun run = run_probe(request, plan_.setup);
        // One crash proves little. Whatever was found before it still stands.
        const bool try_again =
            run.end == End::crashed && run.report.with_status(Status::failed).empty() && !run.last_trial;
        if (try_again) run = run_probe(request, plan_.setup);
        if (run.uuids) results_.uuids = run.uuids;
        if (!run.boards.empty()) results_.boards = run.boards;
        for (const Gpu& gpu : run.report.gpus) report_.put(gpu);
        for (const Result& result : run.report.results) {
            if (request.wants(result.check) || result.status == Status::failed) report_.put(result);
            if (result.cause == Reason::broke_down) turn_off(result.check);
        }
        if (run.end == End::finished) return;
        cut_short_ = run.end == End::stopped ? run.cause : "the probe did not get this far";
        has_hung_ = run.end == End::hung;
        if (run.end == End::stopped) return;
        run.last_trial ? blame_trial(run) : blame(run, request);
    }

    /// Everything that can drain the node had passed by then, so whatever was under way, a trial is the suspect.
    void blame_trial(const ProbeRun& run) {
        const bool is_under_way = run.unfinished && find_check(run.unfinished->check)->policy.is_on_trial;
        if (!is_under_way && has_broken_down()) return;
        const Result& blamed = is_under_way ? *run.unfinished : *run.last_trial;
        report_.put(Result{blamed.check, blamed.subject, Status::warned, run.cause + off_until_boot}.because(
            Reason::broke_down));
    }

    void blame(const ProbeRun& run, const ProbeRequest& request) {
        // With nothing under way, it was starting or ending, and only the driver does anything then.
        Result result = run.unfinished.value_or(Result{"driver", {}, Status::failed, ""});
        result = Result{result.check, result.subject, Status::failed, run.cause}.because(Reason::may_be_shared);
        const bool nccl_hangs = result.check == "nccl" && run.end == End::hung && run.phase != Phase::loading_library;
        const bool is_inconclusive =
            run.phase == Phase::loading_library || find_check(result.check)->policy.beyond_driver;
        if (is_inconclusive && !(nccl_hangs && run.phase == Phase::working)) {
            result.status = Status::warned;
            result.cause = Reason::could_not_run;
        }
        if (run.phase == Phase::loading_library)
            result.message += " while loading a library; check the file systems of gate.library_path and of gpuenv";
        // On eight healthy GPUs, NCCL can take a minute to start.
        if (nccl_hangs && run.phase == Phase::starting)
            result.message += " while starting; if NCCL is only slow to start, raise gate.timeout_s";
        report_.put(nccl_hangs ? retry_nccl_without_p2p(request, result) : result);
    }

    [[nodiscard]] Result retry_nccl_without_p2p(const ProbeRequest& first, Result hang) const {
        if (text_of(plan_.setup.environment, "NCCL_P2P_DISABLE") == "1") return hang;
        ProbeSetup setup = plan_.setup;
        setup.environment["NCCL_P2P_DISABLE"] = "1";
        ProbeRequest request = first;
        request.checks = {"nccl"};
        const ProbeRun run = run_probe(request, setup);
        if (run.report.has_status("nccl", "", Status::passed)) {
            hang.status = Status::warned;
            hang.cause = Reason::other;
            hang.message +=
                ", but works with NCCL_P2P_DISABLE=1: turn ACS and the IOMMU off, or set that variable in the "
                "partition's env";
        } else if (run.end == End::stopped) {
            hang.status = Status::warned;
            hang.cause = Reason::could_not_run;
        } else {
            hang.message += ", and NCCL_P2P_DISABLE=1 does not fix it";
        }
        return hang;
    }

    void compare_with_history() {
        for (const Result& result : std::vector(report_.results)) {
            auto doubt = compare_with_baseline(result, report_, history_);
            if (doubt && doubt->status == Status::failed && result.measures.contains("gb_per_s"))
                doubt = retest(*doubt);
            if (!doubt)
                doubt =
                    judge_counters(result, history_of(history_, history_key(result.subject, report_)), results_.time);
            if (result.cause == Reason::nccl_error && result.check == "nccl" &&
                nccl_has_passed_before(result, report_, history_))
                doubt = retest_nccl(result);
            if (doubt) report_.put(*doubt);
        }
    }

    /// The error must come again in a new process, and without what other jobs can use up.
    [[nodiscard]] Result retest_nccl(Result first) const {
        const auto lacks_memory = [](const Result& result) {
            return (result.check == "memory" || result.check == "leaked-memory") &&
                   (result.status == Status::warned || result.could_not_run());
        };
        if (cut_short_ || has_any(report_.results, lacks_memory)) return first;
        ProbeSetup setup = plan_.setup;
        setup.environment["NCCL_NVLS_ENABLE"] = "0";  // An NVSwitch has few multicast groups, for all of its jobs.
        const ProbeRun run = run_probe(plan_.request.narrowed_to(report_.gpus, {"processes", "nccl"}), setup);
        const Result* second = run.report.find("nccl", "");
        if (second == nullptr || second->status == Status::failed) return second == nullptr ? first : *second;
        if (second->cause == Reason::nccl_error)
            return {
                "nccl", {}, Status::failed, "this NCCL has worked on these GPUs before, but now " + second->message};
        if (second->status == Status::passed) {
            first.cause = Reason::other;
            first.message += "; a second try, with NCCL_NVLS_ENABLE=0, worked";
        }
        return first;
    }

    /// A second measurement, in a new process and with no other GPU at work, decides.
    [[nodiscard]] Result retest(Result slow) const {
        std::vector gpus{*report_.find_gpu(slow.subject.gpu)};
        if (const Gpu* peer = report_.find_gpu(slow.subject.peer)) gpus.push_back(*peer);
        Strings checks{"processes", slow.check};
        // The driver is still scrubbing what the first probe held. Allocating it all again waits for that.
        if (plan_.request.wants("memory")) checks.emplace_back("memory");
        const ProbeRun run = cut_short_ ? ProbeRun() : run_probe(plan_.request.narrowed_to(gpus, checks), plan_.setup);
        const Result* second = run.report.find(slow.check, slow.subject.gpu);
        if (second == nullptr || second->status == Status::skipped || second->could_not_run()) {
            slow.status = Status::warned;
            slow.message += "; it could not be measured again";
            return slow;
        }
        Result judged = compare_with_baseline(*second, report_, history_).value_or(*second);
        judged.message += ", in a second measurement";
        return judged;
    }

    void check_kernel_log() {
        if (!plan_.request.wants("xid")) return;
        const auto& log = results_.log = kernel_log_.read();
        if (log) results_.excused = excuse_xids(report_, has_hung_, *log, log_before_);
        // A place in the log that cannot move on would blame one line for ever. Only root could move it.
        const auto past = [&](const std::string& key) {
            GpuHistory known = state_.is_writable || geteuid() != 0 ? history_of(history_, key) : GpuHistory();
            if (results_.excused.contains(key)) known.excused = results_.excused.at(key);
            return known;
        };
        const auto unread = [&](const char* check, const std::string& gpu) -> Result {
            // Many containers never have it.
            if (geteuid() == 0 && !history_of(history_, "node").boot.empty())
                return unchecked_result(check, "the kernel log can no longer be read", {gpu});
            return {check, {gpu}, Status::skipped, "this user is not allowed to read the kernel log"};
        };
        for (const Gpu& gpu : report_.gpus) {
            if (!gpu.bus.empty()) report_.put(log ? check_xids(*log, gpu, past(gpu.bus)) : unread("xid", gpu.label));
        }
        if (plan_.request.wants("sxid")) report_.put(log ? check_sxids(*log, past("node")) : unread("sxid", ""));
    }

    Plan plan_;
    const StateDirectory& state_;
    const History& history_ = state_.history;
    CheckResults results_;
    Report& report_ = results_.report;
    std::optional<std::string> cut_short_;
    bool has_hung_ = false;
    KernelLogReader kernel_log_;
    std::int64_t log_before_ = -1;  ///< Its last line before the probe started.
};

void mark_xids_as_read(const Report& report, const KernelLog& log, XidsUsed used, History& history) {
    for (const Result& result : report.results) {
        const bool is_used =
            used == XidsUsed::all || (used == XidsUsed::all_but_failures && result.status != Status::failed);
        if (!is_used || result.status == Status::skipped) continue;
        if (result.check == "xid") mark_as_read(log, history[report.find_gpu(result.subject.gpu)->bus]);
        if (result.check == "sxid") mark_as_read(log, history["node"]);
    }
}

}  // namespace

CheckResults run_checks(const Plan& plan, const StateDirectory& state) {
    return CheckRun(plan, state).run();
}

void save_results(const CheckResults& results, const StateDirectory& state, XidsUsed used) {
    if (!state.answers) return;
    // A busy disk can keep another prolog writing for a while, but after a hang the verdict is due.
    update_history(state.path, Seconds(results.is_cut_short ? 0.5 : history_timeout.count()), [&](History& history) {
        remember_measurements(results.report, history);
        remember_counters(results.report, results.time, history);
        remember_nccl(results.report, results.time.boot, history);
        remember_breakdowns(results.report, results.time.boot, history);
        for (const auto& [bus, excused] : results.excused) history[bus].excused = excused;
        remember_statuses(results.report, history);
        if (results.uuids) forget_statuses_of_other_gpus(*results.uuids, history);
        if (results.log) mark_xids_as_read(results.report, *results.log, used, history);
    });
}

Report run_planned_checks(const Plan& plan, Strings& notices) {
    const StateDirectory state = open_state_directory(plan.state_dir, notices);
    CheckResults results = run_checks(plan, state);
    results.report.stamp(plan.setup.environment);
    results.may_have_gaps = true;
    if (!state.is_writable) return results.report;
    try {
        save_results(results, state, XidsUsed::none);
        update_logbook_from_run(results, plan, state.path);
    } catch (const Error& error) {
        notices.emplace_back(error.what());
    }
    return results.report;
}

}  // namespace gpuenv::health
