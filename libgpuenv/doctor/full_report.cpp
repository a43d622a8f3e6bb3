#include "doctor/full_report.hpp"

#include "config/config_files.hpp"
#include "doctor/diagnoses.hpp"
#include "doctor/profile_hints.hpp"
#include "doctor/python/trial_run.hpp"
#include "doctor/summary.hpp"
#include "doctor/switching.hpp"
#include "doctor/target.hpp"
#include "env/search_paths.hpp"
#include "profile/python_env.hpp"
#include "profile/which_profile.hpp"

namespace gpuenv::doctor {

namespace {

/// Empty if there is none, or if it is broken and nothing was asked of it.
Config optional_config(const DoctorRequest& request) {
    try {
        return load_config(request.config_file);
    } catch (const ConfigError&) {
        if (request.profile || request.partition) throw;
        return {};
    }
}

GpuTarget target_of(const DoctorRequest& request, const Config& config, const std::string& partition) {
    const bool is_elsewhere = request.archs || request.driver || request.partition;
    GpuTarget target =
        is_elsewhere ? partition_target(config, partition) : local_target(config, partition, request.environment);
    if (request.archs) target.archs = *request.archs;
    if (request.driver) target.driver = request.driver;
    return target;
}

/// With neither a profile nor a partition, the question is about the environment as it is.
Environment environment_of(const DoctorRequest& request, const Config& config, const std::string& partition) {
    const Environment& now = request.environment;
    if (!request.profile && !request.partition) return now;
    const Selection selection =
        which_profile(Purpose::preview_job, request.profile, partition, now, [&]() -> const Config& { return config; });
    if (!selection.name) return now;
    const Activation activation =
        switch_profile({*selection.name, partition, false, selection.chosen_by}, request.config_file, now);
    for (const std::string& line : lines_to_tell(activation.notices, now)) request.show_notice(line);
    return patched(now, activation.patch);
}

Path find_python(const Value& given, const Environment& environment) {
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
    refuse("--python {} is not a Python program or an environment's directory", quote(*given));
}

Json findings_json(const std::vector<Finding>& findings) {
    constexpr std::array severities{"error", "warning", "note"};
    Json list = Json::array();
    for (const Finding& finding : findings) {
        list.push_back({{"id", finding.id},
                        {"severity", severities.at(static_cast<std::size_t>(finding.severity))},
                        {"message", finding.message},
                        {"fix", finding.fix}});
    }
    return list;
}

}  // namespace

FullReport full_report(const DoctorRequest& request) {
    const Config config = optional_config(request);
    const std::string partition = request.partition ? *request.partition : partition_in_effect(request.environment);
    const GpuTarget target = target_of(request, config, partition);
    const Environment environment = environment_of(request, config, partition);

    const Installed installed(find_python(request.python, environment), environment);
    ElfFiles files;
    const Inspection inspection(installed, environment, target, files);
    std::vector<Finding> findings = diagnose(inspection);
    suggest_profiles({config, partition, request.environment, target}, installed, files, findings);

    Json report = summarize(inspection);
    if (request.run) report["runs"] = run_frameworks(inspection, findings);
    report["findings"] = findings_json(findings);
    return {report, !findings.empty() && findings.front().severity == Severity::error};
}

}  // namespace gpuenv::doctor
