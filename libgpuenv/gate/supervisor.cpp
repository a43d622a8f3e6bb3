#include "gate/supervisor.hpp"

#include <cstdio>

#include "base/message.hpp"
#include "base/subprocess.hpp"
#include "gate/allocation.hpp"
#include "health/protocol_json.hpp"

namespace gpuenv::health {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Report, level, gpus, results, seconds)
}  // namespace gpuenv::health

namespace gpuenv::gate {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GateOutcome, report, drain, notices)

namespace {

using Message = nlohmann::json;

/// Runs the worker, and follows its messages.
void supervise_worker(const health::CheckRequest& request, GateOutcome& outcome) {
    const Stopwatch watch;
    // Until the worker has read its settings.
    Seconds limit = std::min(Seconds(30), request.time_from_nhc.value_or(longest_setting));
    std::string stage = "starting";
    Seconds stage_ends{8};
    const auto time_left = [&] { return std::min(limit, stage_ends) - watch.elapsed(); };
    const auto take = [&](std::string_view line) {
        const Message message = Message::parse(line);
        if (message.contains("progress")) request.show_progress(message.at("progress"));
        if (message.contains("limit")) limit = Seconds(message.at("limit").get<double>());
        if (message.contains("outcome")) outcome = message.at("outcome");
        if (message.contains("stage")) {
            stage = message.at("stage");
            stage_ends = watch.elapsed() + Seconds(message.at("seconds").get<double>());
        }
        return time_left();
    };
    const Outcome end = run({.arguments = request.worker_command("gate-worker"),
                             .environment = to_entries(request.environment),
                             .timeout = time_left(),
                             .on_line = take});
    if (end.succeeded()) return;
    const std::string how = end.end == Outcome::End::timed_out
                                ? fmt::format("gave up after {:.0f} s", watch.elapsed().count())
                                : end.describe();
    outcome.notices.push_back(fmt::format("the gate {}, while {}", how, stage));
}

}  // namespace

GateOutcome run_gate(const health::CheckRequest& request) {
    GateOutcome outcome;
    try {
        const bool is_job = !text_of(request.environment, "SLURM_JOB_ID").empty();
        if (!is_job || !allocated_gpus(request.environment).empty()) supervise_worker(request, outcome);
    } catch (const std::exception& error) {
        outcome.notices.push_back(fmt::format("the gate could not check the GPUs: {}", error.what()));
    }
    outcome.report.stamp(request.environment);
    for (const std::string& notice : outcome.notices) log_line(LOG_WARNING, notice);
    return outcome;
}

void serve_as_gate_worker(health::CheckRequest request) {
    const auto send = [](const Message& message) {
        fmt::print("{}\n", json_text(message));
        (void)std::fflush(stdout);
    };
    request.show_progress = [&](const std::string& line) { send({{"progress", line}}); };
    check_and_act(request,
                  {[&](Seconds limit) { send({{"limit", limit.count()}}); },
                   [&](const std::string& stage, Seconds time) { send({{"stage", stage}, {"seconds", time.count()}}); },
                   [&](const GateOutcome& outcome) { send({{"outcome", outcome}}); }});
}

}  // namespace gpuenv::gate
