#include "health/check_call.hpp"

#include <thread>

#include "base/error.hpp"
#include "base/install_tree.hpp"
#include "base/subprocess.hpp"
#include "health/plan.hpp"
#include "health/report_formats.hpp"

namespace gpuenv::health {

void CheckRequest::set(const std::string& option, const std::string& value) {
    const auto is_gpu = [](const std::string& name) {
        return parse_number(name) || name.starts_with("GPU-") || name.starts_with("MIG-");
    };
    if (option == "level") {
        if (!parse_level(value)) refuse("the level {} is not one of {}", quote(value), join(level_names(), ", "));
        overrides.level = parse_level(value);
    } else if (option == "duration" || option == "timeout" || option == "nhc") {
        const auto seconds = parse_positive(value, longest_setting.count());
        if (!seconds) refuse("the {} {} is not a number of seconds, above 0 and at most a day", option, quote(value));
        (option == "nhc"       ? time_from_nhc
         : option == "timeout" ? overrides.timeout
                               : overrides.deep_time) = Seconds(*seconds);
    } else if (option == "mode" && value == "observe") {
        overrides.mode = GateMode::observe;
    } else if (option == "config") {
        config = value;
    } else if (option == "nodes" && (value == "all" || value == "this")) {
        across_nodes = value == "all";
    } else if (option == "report" && (value == "task" || value == "step")) {
        reports_on_step = value == "step";
    } else if (option == "gpus" && !value.empty() && std::ranges::all_of(split(value, ','), is_gpu)) {
        gpus = split(value, ',');
    } else if (option == "gpus" && value == "all") {
        gpus.clear();
    } else if (option == "gpus") {
        refuse("the GPUs {} are not a list of numbers or UUIDs, such as 0,2", quote(value));
    } else if (option == "nccl") {
        nccl = value;
    } else if (option == "python" && !value.empty()) {
        python = value;
    } else {
        refuse("the option {} is unknown, or cannot have the value {}", quote(option), quote(value));
    }
    options[option] = value;
}

Strings CheckRequest::worker_command(const char* worker) const {
    Strings command{install_tree().command, worker, std::to_string(caller), "--"};
    for (const auto& [option, value] : options) command.insert(command.end(), {option, value});
    return command;
}

CheckAnswer answer_from(const Report& report, const Json& more) {
    Json json = to_json(report);
    json.update(more);
    CheckAnswer answer{report.verdict(),
                       {{"json", json_text(json, 2) + "\n"}, {"text", report.results.empty() ? "" : to_text(report)}}};
    for (const Result& result : report.results) {
        answer.results.push_back({{"id", result.check},
                                  {"gpu", result.subject.gpu},
                                  {"status", status_name(result.status)},
                                  {"message", printable(result.message)},
                                  {"next_step", next_step(result)}});
    }
    return answer;
}

CheckAnswer ask_check_worker(const CheckRequest& request, const std::atomic<bool>& is_cancelled) {
    CheckAnswer answer{.reports = {{"json", ""}, {"text", ""}}};
    const auto take = [&](std::string_view line) {
        const std::string_view kind = line.substr(0, line.find(' '));
        const std::string text(line.substr(std::min(kind.size() + 1, line.size())));
        if (kind == "message") request.show_progress(text);
        if (kind == "json" || kind == "text") answer.reports.find(kind)->second += text + "\n";
        if (kind == "result") answer.results.push_back(nlohmann::json::parse(text).get<TextMap>());
        if (kind == "status") answer.status = static_cast<Exit>(std::stoi(text));
        if (kind == "refused") refuse("{}", text);
        return 4 * longest_setting;  // Once it has started, the worker keeps its own time limits.
    };
    const Outcome end = run({.arguments = request.worker_command("check-worker"),
                             .environment = to_entries(request.environment),
                             .timeout = request.overrides.timeout.value_or(default_check_timeout) + Seconds(10),
                             .on_line = take,
                             .is_cancelled = &is_cancelled});
    if (is_cancelled) throw Error(Exit::unchecked, "the check was cancelled");
    if (end.succeeded()) return answer;
    const std::string said = excerpt(end.errors, 1000);
    throw Error(Exit::unchecked, fmt::format("the check {}{}", end.describe(), said.empty() ? "" : ": " + said));
}

void send_to_caller(const std::string& kind, std::string_view text) {
    if (text.ends_with('\n')) text.remove_suffix(1);
    for (const std::string& line : split(text, '\n')) fmt::print("{} {}\n", kind, line);
    (void)std::fflush(stdout);
}

void send_to_caller(const CheckAnswer& answer) {
    for (const auto& [format, text] : answer.reports) send_to_caller(format, text);
    for (const TextMap& result : answer.results) send_to_caller("result", json_text(result));
    send_to_caller("status", std::to_string(static_cast<int>(answer.status)));
    // Slurm may end the step as soon as this task fails, and the leader's caller has yet to print the step's report.
    if (answer.status != Exit::fine && answer.reports.at("json").empty()) std::this_thread::sleep_for(Seconds(2));
}

}  // namespace gpuenv::health
