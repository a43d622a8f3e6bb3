#include "base/message.hpp"
#include "command.hpp"
#include "doctor/full_report.hpp"
#include "doctor_text.hpp"

namespace gpuenv::cli {
namespace {

std::vector<GpuArch> read_archs(const std::string& list) {
    std::vector<GpuArch> archs;
    for (const std::string& text : split(list, ',')) {
        const auto arch = parse_gpu_arch(text);
        if (!arch) refuse("--gpu {} is not an architecture such as sm_80", quote(text));
        archs.push_back(*arch);
    }
    return archs;
}

Version read_driver(const std::string& text) {
    const auto driver = parse_version(text);
    if (!(driver >= Version{100})) refuse("--driver {} is not a driver version such as 550.90.07", quote(text));
    return *driver;
}

void run_doctor(Invocation& invocation) {
    const Value gpu = invocation.option("gpu");
    const Value driver = invocation.option("driver");
    const doctor::FullReport report = doctor::full_report({
        .config_file = invocation.config_path(),
        .environment = invocation.environment,
        .partition = invocation.partition.empty() ? Value() : invocation.partition,
        .profile = invocation.option("profile"),
        .python = invocation.option("python"),
        .archs = gpu ? std::optional(read_archs(*gpu)) : std::nullopt,
        .driver = driver ? std::optional(read_driver(*driver)) : std::nullopt,
        .run = invocation.option("run").has_value(),
        .show_notice = tell,
    });
    invocation.status = report.has_error ? Exit::problem : Exit::fine;
    invocation.json ? print_json(report.json) : print_doctor_report(report.json, invocation.environment);
}

}  // namespace

void add_doctor(CLI::App& app, Invocation& invocation) {
    CLI::App& command =
        add_command(app, "doctor", "Check whether a Python environment will work on a GPU",
                    {"gpuenv doctor --partition gpu", "gpuenv doctor --python ~/venv --gpu sm_80 --driver 550.90.07"});
    add_value_option(command, invocation, "python", "EXE", "Check this Python instead of the active one");
    add_value_option(command, invocation, "gpu", "sm_NN", "Check for this GPU architecture instead of this machine's");
    add_value_option(command, invocation, "driver", "VERSION",
                     "Check for this driver version instead of this machine's");
    add_partition_option(command, invocation);
    add_value_option(command, invocation, "profile", "NAME", "Check as if this profile were active");
    add_switch(command, invocation, "run", "Also import each framework, and run a small computation on its GPUs");
    add_json_flag(command, invocation);
    command.callback([&] { run_doctor(invocation); });
}

}  // namespace gpuenv::cli
