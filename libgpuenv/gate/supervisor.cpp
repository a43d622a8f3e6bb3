#include "gate/supervisor.hpp"

#include <cstdio>

#include "base/subprocess.hpp"
#include "base/system_log.hpp"
#include "gate/allocation.hpp"
#include "health/protocol_json.hpp"

namespace gpuenv::health {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Report, level, gpus, results, seconds)
}  // namespace gpuenv::health

namespace gpuenv::gate {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GateOutcome, report, drain, notices)

namespace {

using Message = nlohmann::json;

/// Follows the worker's messages.
class Supervisor {
public:
    Supervisor(const health::CheckRequest& request, GateOutcome& outcome) : request_(request), outcome_(outcome) {}

    void run() {
        const Outcome end = gpuenv::run({.arguments = request_.worker_command("gate-worker"),
                                         .environment = to_entries(request_.environment),
                                         .timeout = time_left(),
                                         .on_line = [&](std::string_view line) { return take(Message::parse(line)); }});
        if (end.succeeded()) return;
        const std::string how = end.end == Outcome::End::timed_out
                                    ? fmt::format("gave up after {:.0f} s", watch_.elapsed().count())
                                    : end.describe();
        outcome_.notices.push_back(fmt::format("the gate {}, while {}", how, stage_));
    }

private:
    Seconds take(const Message& message) {
        if (message.contains("progress")) request_.show_progress(message.at("progress"));
        if (message.contains("limit")) limit_ = Seconds(message.at("limit").get<double>());
        if (message.contains("outcome")) outcome_ = message.at("outcome");
        if (message.contains("stage")) {
            stage_ = message.at("stage");
            stage_ends_ = watch_.elapsed() + Seconds(message.at("seconds").get<double>());
        }
        return time_left();
    }

    [[nodiscard]] Seconds time_left() const { return std::min(limit_, stage_ends_) - watch_.elapsed(); }

    const health::CheckRequest& request_;
    GateOutcome& outcome_;
    Stopwatch watch_;
    Seconds limit_{30};  ///< Until the worker has read its settings.
    std::string stage_ = "starting";
    Seconds stage_ends_{8};
};

}  // namespace

GateOutcome run_gate(const health::CheckRequest& request) {
    GateOutcome outcome;
    try {
        const bool is_job = !text_of(request.environment, "SLURM_JOB_ID").empty();
        if (!is_job || !allocated_gpus(request.environment).empty()) Supervisor(request, outcome).run();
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
