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
        if (stopped_) return Seconds(0);
        return setup_.timeout - (open_.empty() ? last_event_ : open_.front().heard).elapsed();
    }

    ProbeRun finish(const Outcome& outcome) {
        using End = ProbeRun::End;
        for (const Work& work : open_) run_.unfinished.push_back(work.subject);
        run_.had_progress = !open_.empty() && open_.front().had_progress;
        if (setup_.show_progress && setup_.environment.contains("NCCL_DEBUG")) {
            for (const std::string& line : split(outcome.errors, '\n')) setup_.show_progress(printable(line));
        }
        if (stopped_) return ended(End::stopped, "a job needs the GPUs");
        if (outcome.end == Outcome::End::timed_out) {
            return ended(End::hung, fmt::format("hung for {:g} s", setup_.timeout.count()));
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
        Result subject;
        Stopwatch heard;
        bool had_progress;
    };

    void take(const Event& event) {
        using Kind = Event::Kind;
        const Result& result = event.result;
        last_event_ = {};
        done_ = event.kind == Kind::done;
        if (event.kind == Kind::gpu) return run_.report.put(event.gpu);
        std::erase_if(open_,
                      [&](auto& work) { return work.subject.check == result.check && work.subject.gpu == result.gpu; });
        if (event.kind == Kind::result) run_.report.put(result);
        if (event.kind == Kind::begin || event.kind == Kind::progress)
            open_.push_back({result, last_event_, event.kind == Kind::progress});
        if (event.kind == Kind::progress && !result.message.empty() && setup_.show_progress) {
            setup_.show_progress(run_.report.describe(result));
        }
    }

    ProbeRun ended(ProbeRun::End end, std::string cause) {
        run_.end = end;
        run_.cause = std::move(cause);
        return std::move(run_);
    }

    const ProbeSetup& setup_;
    ProbeRun run_;
    std::vector<Work> open_;
    Stopwatch last_event_;
    bool done_ = false;
    bool stopped_ = false;
};

}  // namespace

ProbeRun run_probe(const ProbeRequest& request, const ProbeSetup& setup) {
    const Path probe = installed_probe();
    if (!is_program(probe)) {
        return {ProbeRun::End::stopped,
                fmt::format("{} is not installed; it is built only when nvcc is found", probe.native()),
                {.gpus = request.gpus, .results = {}},
                {},
                false};
    }
    EventReader reader(request, setup);
    return reader.finish(
        run({{probe}, to_entries(setup.environment), setup.timeout, encode(request), [&](std::string_view line) {
                 return reader.take(line);
             }}));
}

}  // namespace gpuenv::health
