#include "base/message.hpp"
#include "gpu_test.hpp"
#include "health/report_formats.hpp"
#include "probe/reporter.hpp"

namespace gpuenv::probe {

void Findings::say(const std::string& line) const {
    std::FILE* stream = is_for_program_ ? stderr : stdout;
    fmt::print(stream, "{}\n", line);
    (void)std::fflush(stream);
}

void Findings::add(const char* list, const Json& item) {
    json_.at(list).push_back(item);
}

void Findings::note(Exit verdict) {
    // A failure is graver than a test that could not run.
    if (verdict_ != Exit::problem && verdict != Exit::fine) verdict_ = verdict;
}

void Findings::note_error(const std::string& error) {
    tell("the GPU tests did not run to the end: " + error);
    json_["error"] = error;
    note(Exit::unchecked);
}

void Findings::test(const Device& gpu, const std::string& behaviour, const std::function<std::string()>& work) {
    if (is_for_program_) say("  trying  " + behaviour);  // A hang leaves no JSON.
    const CheckOutcome outcome = outcome_of([&] { return CheckOutcome{Status::passed, work()}; });
    // A prolog only warns of a check that is wrong itself. Here, that is what is looked for.
    const Status status = outcome.status == Status::warned ? Status::failed : outcome.status;
    if (status == Status::failed) note(Exit::problem);
    if (outcome.cause == Reason::could_not_run) note(Exit::unchecked);
    say(fmt::format("  {:7} {}{}{}", status == Status::failed ? "FAILED" : status_name(status), behaviour,
                    outcome.message.empty() ? "" : ": ", outcome.message));
    add("tests", {{"gpu", std::to_string(gpu.ordinal())},
                  {"name", behaviour},
                  {"status", status_name(status)},
                  {"detail", outcome.message}});
}

Exit Findings::finish() {
    json_["verdict"] = health::verdict_name(verdict_);
    if (is_for_program_) fmt::print("{}\n", json_text(json_, 2));
    return verdict_;
}

}  // namespace gpuenv::probe
