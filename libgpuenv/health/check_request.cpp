#include "health/check_request.hpp"

#include "base/error.hpp"
#include "base/install_tree.hpp"

namespace gpuenv::health {

void CheckRequest::set(const std::string& option, const std::string& value) {
    const auto is_gpu = [](const std::string& name) {
        return parse_number(name) || name.starts_with("GPU-") || name.starts_with("MIG-");
    };
    if (option == "level") {
        if (!parse_level(value)) refuse("the level {} is not one of {}", quote(value), join(level_names(), ", "));
        overrides.level = parse_level(value);
    } else if (option == "duration" || option == "timeout") {
        const auto seconds = parse_positive(value, longest_setting.count());
        if (!seconds) refuse("the {} {} is not a number of seconds, above 0 and at most a day", option, quote(value));
        (option == "timeout" ? overrides.timeout : overrides.deep_time) = Seconds(*seconds);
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

}  // namespace gpuenv::health
