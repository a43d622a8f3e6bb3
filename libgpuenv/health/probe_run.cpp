#include "health/probe_run.hpp"

#include <csignal>

#include "base/files.hpp"
#include "base/install_tree.hpp"

namespace gpuenv::health {
namespace {

/// Follows the probe's events. Each piece of work has its own deadline, so that busy GPUs do not hide a hung one.
class EventReader {
public:
    EventReader(const ProbeRequest& request, const ProbeSetup& setup) : setup_(setup) {
        run_.report.gpus = request.gpus;
    }

    Seconds take(std::string_view line) {
        if (const auto event = decode_event(line)) take(*event);
        stopped_ = stopped_ || (setup_.should_stop && setup_.should_stop());
        return stopped_ ? Seconds(0) : time_left();
    }

    [[nodiscard]] Seconds time_left() const { return std::min(most_overdue().time_left(), until_deadline()); }

    ProbeRun finish(const Outcome& outcome) {
        using End = ProbeRun::End;
        // Other GPUs are at work at the same time, and are not to be blamed.
        const auto has_crashed = [&](const Work& work) { return crashed_ && work.what.is_same_work(*crashed_); };
        if (has_any(open_, has_crashed)) std::erase_if(open_, std::not_fn(has_crashed));
        const Work& overdue = most_overdue();
        if (!open_.empty()) run_.unfinished = overdue.what;
        run_.phase = overdue.phase;
        run_.log = outcome.errors;
        if (setup_.show_progress && setup_.environment.contains("NCCL_DEBUG")) {
            for (const std::string& line : split(outcome.errors, '\n')) setup_.show_progress(printable(line));
        }
        if (stopped_) return ended(End::stopped, "a job needs the GPUs");
        if (outcome.end == Outcome::End::timed_out) {
            if (until_deadline() < overdue.time_left()) return ended(End::stopped, "the gate's time limit was reached");
            return ended(End::hung, fmt::format("hung for {:g} s", overdue.allowed.count()));
        }
        if (done_) return ended(End::finished, "");
        // These signals come from outside, such as from the kernel when memory runs out, and say nothing of the GPU.
        const bool from_outside = outcome.code == SIGKILL || outcome.code == SIGTERM;
        const bool crashed = outcome.end == Outcome::End::killed && !from_outside;
        const std::string said = excerpt(outcome.errors, 200);
        return ended(crashed ? End::crashed : End::stopped,
                     fmt::format("the probe {}{}", outcome.describe(), said.empty() ? "" : ": " + said));
    }

private:
    struct Work {
        Result what;
        Phase phase;
        Seconds allowed;
        Stopwatch heard{};

        [[nodiscard]] Seconds time_left() const { return allowed - heard.elapsed(); }
    };

    [[nodiscard]] Seconds until_deadline() const { return setup_.deadline - std::chrono::steady_clock::now(); }

    [[nodiscard]] const Work& most_overdue() const {
        return open_.empty() ? between_checks_ : *std::ranges::min_element(open_, {}, &Work::time_left);
    }

    void take(const Event& event) {
        using Kind = Event::Kind;
        const Result& result = event.result;
        between_checks_ = {{}, Phase::working, setup_.timeout};
        done_ = event.kind == Kind::done;
        if (event.kind == Kind::gpu) return run_.report.put(event.gpu);
        if (event.kind == Kind::board) return run_.boards.push_back(event.gpu);
        if (event.kind == Kind::nccl_id && setup_.pass_on_id) return setup_.pass_on_id(event.nccl_id);
        if (event.kind == Kind::crash) {
            crashed_ = result;
            return;
        }
        if (event.kind == Kind::inventory) run_.uuids = event.uuids;
        std::erase_if(open_, [&](const Work& work) { return work.what.is_same_work(result); });
        if (event.kind == Kind::begin) start_of(result);
        if (event.kind == Kind::result) take_result(result);
        if (event.kind == Kind::begin && find_check(result.check)->policy.is_on_trial) run_.last_trial = result;
        if (event.kind == Kind::begin || event.kind == Kind::progress)
            open_.push_back({result, event.phase, setup_.timeout + Seconds(result.seconds)});
        if (event.kind == Kind::progress && !result.message.empty() && setup_.show_progress) {
            setup_.show_progress(run_.report.describe(result));
        }
    }

    /// When the work was first heard of.
    double start_of(const Result& result) {
        const auto is_same = [&](const Result& other) { return other.is_same_work(result); };
        if (const Result* known = find_first(begun_, is_same)) return known->started;
        return begun_.emplace_back(result).started = setup_.since_first_check.elapsed().count();
    }

    /// A counter is read again after the load. Its result has the time of all readings.
    void take_result(Result result) {
        result.started = start_of(result);
        if (const Result* earlier = run_.report.find_same_work(result)) result.seconds += earlier->seconds;
        run_.report.put(result);
    }

    ProbeRun ended(ProbeRun::End end, std::string cause) {
        run_.end = end;
        run_.cause = std::move(cause);
        return std::move(run_);
    }

    const ProbeSetup& setup_;
    ProbeRun run_;
    std::vector<Work> open_;
    std::vector<Result> begun_;
    std::optional<Result> crashed_;
    Work between_checks_{{}, Phase::loading_library, setup_.timeout};
    bool done_ = false;
    bool stopped_ = false;
};

}  // namespace

ProbeRun run_probe(const ProbeRequest& request, const ProbeSetup& setup) {
    const Path probe = install_tree().probe;
    if (!is_program(probe)) {
        return {ProbeRun::End::stopped,
                fmt::format("{} is not installed; it is built only when nvcc is found", probe.native()),
                {.gpus = request.gpus, .results = {}}};
    }
    EventReader reader(request, setup);
    return reader.finish(run({.arguments = {probe},
                              .environment = to_entries(setup.environment),
                              .timeout = reader.time_left(),
                              .input = encode(request),
                              .on_line = [&](std::string_view line) { return reader.take(line); }}));
}

}  // namespace gpuenv::health
