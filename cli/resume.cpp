#include "gate/resume.hpp"

#include "health/report_formats.hpp"
#include "health_call.hpp"

namespace gpuenv::cli {
namespace {

void resume(Invocation& invocation) {
    const gate::ResumeOutcome outcome = gate::resume_this_node(health_request(invocation));
    invocation.status = outcome.status;
    if (invocation.json) {
        Json json = to_json(outcome.report);
        json.update({{"resumed", outcome.resumed}, {"notices", outcome.notices}});
        return print_json(json);
    }
    if (!outcome.report.results.empty()) fmt::print("{}", to_text(outcome.report));
    for (const std::string& notice : outcome.notices)
        fmt::print("{}: {}\n", printable(outcome.report.node), printable(notice));
}

}  // namespace

void add_resume(CLI::App& app, Invocation& invocation) {
    CLI::App& command = add_command(
        app, "resume", "On a node that the gate drained: check it deeply, and return it to service if it passes",
        {"gpuenv resume", "gpuenv resume --duration 600"});
    add_time_options(command, invocation);
    add_json_flag(command, invocation);
    command.callback([&] { resume(invocation); });
}

}  // namespace gpuenv::cli
