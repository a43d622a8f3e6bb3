#include "health/check_run.hpp"

#include <unistd.h>

#include "base/time.hpp"
#include "health/against_history.hpp"
#include "health/fabric_start.hpp"
#include "health/logbook/logbook_update.hpp"
#include "health/logbook/passes.hpp"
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
        results_.logbook_sequence = state_.logbook.sequence;
        if (plan_.request.wants("xid")) results_.log = kernel_log_.read();
        log_before_ = results_.log_end();
        const auto is_recent = [&](const auto& entry) { return could_stand_in(entry.second, plan_, results_.time); };
        has_any(state_.logbook.passes, is_recent) ? probe_all_but_reused() : probe(plan_.request);
        if (!cut_short_ && plan_.request.wants("port-state")) {
            for (const Result& port : missing_ports(report_, history_)) report_.put(port);
        }
        for (const Gpu& gpu : std::vector(report_.gpus)) {
            if (gpu.deferred && !report_.is_reused(gpu) && !cut_short_ && plan_.request.wants("context"))
                probe(plan_.request.narrowed_to({gpu}, active_checks_of_one_gpu()));
        }
        compare_with_history();
        check_kernel_log();
        add_skipped_checks(plan_, cut_short_, report_);
        note_fabric_start();
        add_standing_faults(state_.logbook, plan_, results_);
        judge_state(state_, report_);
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
        return has_any(state_.logbook.statuses, [](const auto& entry) {
            return has_any(entry.second.by_check, [](const auto& last) {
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

    /// The passive checks come first, because they show which passes still hold.
    void probe_all_but_reused() {
        ProbeRequest passive = plan_.request;
        std::erase_if(passive.checks, [](const std::string& id) { return find_check(id)->level > Level::passive; });
        passive.starts_cuda = has_cuda_failed();
        probe(passive);
        if (cut_short_) return;
        std::vector<Gpu> others;
        const auto skip_kernels = [&](const std::string& gpu, const std::string& why) {
            for (const std::string& id : except(plan_.request.checks, passive.checks)) {
                if ((find_check(id)->subject == SubjectKind::node) == gpu.empty())
                    report_.put(Result{id, {gpu}, Status::skipped, why}.because(Reason::reused));
            }
        };
        for (const Gpu& gpu : report_.gpus) {
            const auto pass = state_.logbook.passes.find(gpu.uuid);
            if (pass != state_.logbook.passes.end() && could_stand_in(pass->second, plan_, results_.time) &&
                is_unchanged_since(pass->second, gpu, results_)) {
                skip_kernels(gpu.label, describe(pass->second));
            } else {
                others.push_back(gpu);
            }
        }
        others.empty() ? skip_kernels("", "each GPU has just passed")
                       : probe(plan_.request.narrowed_to(others, plan_.request.checks));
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
        if (run.phase == Phase::awaiting_fabric && run.end == End::hung) {
            result.message = "the fabric manager may not be running: cuInit, which waits for it, " + run.cause;
            result.cause = Reason::fabric_not_ready;
        }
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

    void note_fabric_start() {
        const Moment& earlier = state_.logbook.fabric_awaited;
        results_.fabric_age = fabric_age(results_.time, earlier);
        const auto is_starting = [&](const Result& failure) {
            return is_fabric_starting(failure, report_.results, results_.fabric_age);
        };
        if (has_any(report_.with_status(Status::failed), is_starting))
            results_.fabric_awaited = earlier.boot == results_.time.boot ? earlier : results_.time;
    }

    void check_kernel_log() {
        if (!plan_.request.wants("xid")) return;
        const auto& log = results_.log = kernel_log_.read();
        if (log) results_.excused = excuse_xids(report_, has_hung_, *log, log_before_);
        const auto past = [&](const std::string& key) {
            const auto& places = state_.logbook.judged_to;
            LogPlace known = places.contains(key) ? places.at(key) : state_.first_place;
            // As if the last check had been in an earlier boot.
            if (log && known.boot.empty() && state_.logbook.follows_a_loss) known.boot = "unknown";
            if (results_.excused.contains(key)) known.excused = results_.excused.at(key);
            return known;
        };
        const auto unread = [&](const char* check, const std::string& gpu) -> Result {
            // Many containers never have it.
            if (geteuid() == 0 && !past(whole_node).boot.empty())
                return unchecked_result(check, "the kernel log can no longer be read", {gpu});
            return {check, {gpu}, Status::skipped, "this user is not allowed to read the kernel log"};
        };
        for (const Gpu& gpu : report_.gpus) {
            if (!gpu.bus.empty()) report_.put(log ? check_xids(*log, gpu, past(gpu.bus)) : unread("xid", gpu.label));
        }
        results_.has_judged_sxids = plan_.request.wants("sxid");
        if (results_.has_judged_sxids) report_.put(log ? check_sxids(*log, past(whole_node)) : unread("sxid", ""));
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

void note_subjects(const Report& report, bool is_logbook_stored, History& history) {
    for (const Result& result : report.results) {
        const std::string key = history_key(result.subject, report);
        if (key.empty()) continue;
        const Gpu* gpu = report.find_gpu(result.subject.gpu);
        history[key].name = gpu == nullptr ? "" : gpu->name;
        history[key].seen = report.time;
        for (const std::string& taken_over : {key, gpu == nullptr ? "" : gpu->bus}) {
            if (!is_logbook_stored || !history.contains(taken_over)) continue;
            history[taken_over].boot.clear();
            history[taken_over].statuses.clear();
        }
    }
}

}  // namespace

std::string CheckResults::board_of(const Gpu& gpu) const {
    const Gpu* board = find_first(boards, [&](const Gpu& one) { return one.bus == gpu.bus; });
    return gpu.is_slice() && board != nullptr ? board->uuid : gpu.uuid;
}

CheckResults run_checks(const Plan& plan, const StateDirectory& state) {
    return CheckRun(plan, state).run();
}

void save_measurements(const CheckResults& results, const StateDirectory& state, bool is_logbook_stored) {
    Report probed = results.report;
    std::erase_if(probed.gpus, [&](const Gpu& gpu) { return results.report.is_reused(gpu); });
    // A busy disk can keep another prolog writing for a while, but after a hang the verdict is due.
    update_history(state.path, Seconds(results.is_cut_short ? 0.5 : history_timeout.count()), [&](History& history) {
        remember_measurements(results.report, history);
        remember_counters(results.report, results.time, history);
        remember_nccl(probed, results.time.boot, history);
        remember_breakdowns(results.report, results.time.boot, history);
        note_subjects(results.report, is_logbook_stored, history);
    });
}

Report run_planned_checks(const Plan& plan, Strings& notices) {
    const StateDirectory state = open_state_directory(plan.state_dir, notices);
    CheckResults results = run_checks(plan, state);
    results.report.stamp(plan.setup.environment);
    results.may_have_gaps = true;
    if (!state.is_writable) return results.report;
    try {
        const LogbookUpdate update = update_logbook_from_run(results, plan, state);
        notices.insert(notices.end(), update.troubles.begin(), update.troubles.end());
        save_measurements(results, state, update.is_stored);
    } catch (const Error& error) {
        notices.emplace_back(error.what());
    }
    return results.report;
}

}  // namespace gpuenv::health
