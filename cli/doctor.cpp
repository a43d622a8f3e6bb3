#include "command.hpp"
#include "config/catalog.hpp"
#include "config/config_reader.hpp"
#include "doctor/diagnoses.hpp"
#include "doctor/profile_hints.hpp"
#include "doctor/python/trial_run.hpp"
#include "doctor/summary.hpp"
#include "doctor_text.hpp"
#include "env/search_paths.hpp"
#include "profile/python_env.hpp"
#include "switching.hpp"
#include "target.hpp"

namespace gpuenv::cli {
namespace {

/// Empty if there is none, or if it is broken and nothing was asked of it.
Config optional_config(const Invocation& invocation) {
    try {
        return invocation.config();
    } catch (const ConfigError&) {
        if (invocation.options.contains("profile") || !invocation.partition.empty()) throw;
        return {};
    }
}

doctor::Target read_target(const Invocation& invocation, const Config& config) {
    const Value gpu = invocation.option("gpu");
    const Value driver = invocation.option("driver");
    const bool is_elsewhere = gpu || driver || !invocation.partition.empty();
    doctor::Target target = is_elsewhere ? partition_target(config, invocation.current_partition())
                                         : local_target(config, invocation.current_partition(), invocation.environment);
    if (gpu) target.archs.clear();
    for (const std::string& text : split(gpu.value_or(""), ',')) {
        const auto arch = parse_gpu_arch(text);
        if (!arch) refuse("--gpu {} is not an architecture such as sm_80", quote(text));
        target.archs.push_back(*arch);
    }
    if (driver) target.driver = parse_version(*driver);
    if (driver && !(target.driver >= Version{100}))
        refuse("--driver {} is not a driver version such as 550.90.07", quote(*driver));
    return target;
}

Path find_python(const Invocation& invocation, const Environment& environment) {
    const Value given = invocation.option("python");
    if (!given) {
        const auto active = active_python(environment);
        if (!active)
            throw Error(Exit::unchecked,
                        "there is no python on PATH; activate the job's environment, or give --python");
        return *active;
    }
    for (const Path& program :
         {Path(*given) / "bin/python",
          mentions(*given, "/") ? Path(*given) : find_program(*given, environment).value_or("")}) {
        if (is_program(program)) return program;
    }
    refuse("--python {} is neither a Python nor the folder of an environment", quote(*given));
}

Json findings_json(const std::vector<doctor::Finding>& findings) {
    constexpr std::array severities{"error", "warning", "note"};
    Json list = Json::array();
    for (const doctor::Finding& finding : findings) {
        list.push_back({{"id", finding.id},
                        {"severity", severities.at(static_cast<std::size_t>(finding.severity))},
                        {"message", finding.message},
                        {"fix", finding.fix}});
    }
    return list;
}

void examine_python(Invocation& invocation) {
    const Config config = optional_config(invocation);
    const doctor::Target target = read_target(invocation, config);
    const std::string partition = invocation.current_partition();
    // A job in another partition would get that one's default.
    Value profile = invocation.option("profile");
    const ChosenBy how = profile ? ChosenBy::name : ChosenBy::partition_default;
    if (!profile && !invocation.partition.empty()) profile = Catalog(config, partition).default_name();
    const Environment environment =
        profile ? patched(invocation.environment, switch_to({*profile, partition, false, how}, invocation))
                : invocation.environment;

    const doctor::Installed installed(find_python(invocation, environment), environment);
    ElfFiles files;
    const doctor::Survey survey(installed, environment, target, files);
    std::vector<doctor::Finding> findings = diagnose(survey);
    doctor::suggest_profiles({config, partition, invocation.environment, target}, installed, files, findings);

    Json report = summarize(survey);
    if (invocation.option("run")) report["runs"] = run_frameworks(survey, findings);
    report["findings"] = findings_json(findings);
    invocation.status =
        !findings.empty() && findings.front().severity == doctor::Severity::error ? Exit::problem : Exit::fine;
    invocation.json ? print_json(report) : print_doctor_report(report, invocation.environment);
}

}  // namespace

void add_doctor(CLI::App& app, Invocation& invocation) {
    CLI::App& command = *app.add_subcommand("doctor", "Tell whether a Python environment will work on a GPU");
    add_value_option(command, invocation, "python", "EXE", "This Python, instead of the active one");
    add_value_option(command, invocation, "gpu", "sm_NN", "The GPU's architecture, instead of this machine's");
    add_value_option(command, invocation, "driver", "VERSION", "The driver's version, instead of this machine's");
    add_partition_option(command, invocation);
    add_value_option(command, invocation, "profile", "NAME", "How things would stand under this profile");
    add_switch(command, invocation, "run", "Also import each framework, and compute on its GPUs");
    add_json_flag(command, invocation);
    command.callback([&] { examine_python(invocation); });
}

}  // namespace gpuenv::cli
