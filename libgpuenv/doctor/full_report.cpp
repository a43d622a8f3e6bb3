#include "doctor/full_report.hpp"

#include "base/text.hpp"
#include "config/catalog.hpp"
#include "config/config_files.hpp"
#include "doctor/diagnoses.hpp"
#include "doctor/finding.hpp"
#include "doctor/inspection.hpp"
#include "doctor/profile_fit.hpp"
#include "doctor/python/installer.hpp"
#include "doctor/python/trial_run.hpp"
#include "doctor/python/wrappers.hpp"
#include "doctor/target.hpp"
#include "env/environment.hpp"
#include "env/search_paths.hpp"
#include "gpu/drivers.hpp"
#include "gpu/package_builds.hpp"
#include "launch/which_profile.hpp"
#include "profile/python/job_python.hpp"
#include "profile/scripts/read_only.hpp"
#include "slurm/job_partition.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::doctor {
namespace {

/// A job's environment under a profile, as far as the site's scripts alone show it.
struct Preview {
    Environment environment;
    std::optional<Finding> not_run;  ///< Names the user's scripts that the job would run as well.
};

/// If `apply` fails for want of such a script, that is no fault of the profile's, and the preview is `now`.
Preview preview_of(const Environment& now, const std::function<Environment()>& apply) {
    const auto left_out = [] { return ReadOnly::current() == nullptr ? Strings() : ReadOnly::current()->left_out(); };
    Preview preview{now, std::nullopt};
    std::string consequence = "the job's environment may differ from the one that was checked";
    try {
        preview.environment = apply();
    } catch (const Error& error) {
        if (left_out().empty() || error.status() == Exit::usage) throw;
        consequence = "the profile could not be applied, and the environment was checked without it";
    }
    if (left_out().empty()) return preview;
    preview.not_run =
        Finding{"not-followed", Severity::note, fmt::format("{}; {}", not_run_text(left_out()), consequence),
                "add --run, which applies the profile as a job does"};
    return preview;
}

/// Empty if there is none, or if it is broken and nothing was asked of it.
Config optional_config(const DoctorRequest& request) {
    try {
        return load_config(request.config_file);
    } catch (const ConfigError&) {
        if (request.profile || request.partition) throw;
        return {};
    }
}

/// For when Slurm does not answer.
Strings partitions_in(const Config& config) {
    Strings names;
    for (const PartitionRule& rule : config.partitions) names.push_back(rule.match.front());
    return names;
}

/// Otherwise a typing mistake would only give a report with fewer checks.
void require_partition(const std::string& name, const Config& config, const Environment& environment) {
    const Strings known = SlurmSite(environment).partitions();
    if (known.empty() ? rule_for(config, name) != nullptr : contains(known, name)) return;
    const auto meant = nearest(name, known.empty() ? partitions_in(config) : known);
    refuse("there is no partition {}{}", quote(name), meant ? fmt::format("; did you mean {}?", quote(*meant)) : "");
}

GpuTarget target_of(const DoctorRequest& request, const Config& config, const std::string& partition) {
    if (request.partition) require_partition(partition, config, request.environment);
    const bool is_elsewhere = request.archs || request.driver || request.partition;
    GpuTarget target =
        is_elsewhere ? partition_target(config, partition) : local_target(config, partition, request.environment);
    target.is_partition = request.partition.has_value();
    if (request.archs) target.archs = *request.archs;
    if (request.driver) target.driver = request.driver;
    return target;
}

/// With neither a profile nor a partition, the question is about the environment as it is.
/// `lacks_software` is set if the profile has some that only a job can find.
Environment environment_of(const DoctorRequest& request, const Config& config, const std::string& partition,
                           bool& lacks_software) {
    const Environment& now = request.environment;
    if (!request.profile && !request.partition) return now;
    const Selection selection =
        which_profile(Purpose::preview_job, request.profile, partition, now, [&]() -> const Config& { return config; });
    if (!selection.name) return now;
    const Activation activation =
        switch_profile({.name = *selection.name, .partition = partition, .chosen_by = selection.chosen_by},
                       request.config_file, now, request.activate_auto);
    for (const std::string& line : lines_to_tell(activation.notices, now)) request.show_notice(line);
    lacks_software =
        has_any(activation.notices, [](auto& notice) { return notice.kind == Notice::Kind::lacks_software; });
    return patched(now, activation.patch);
}

Path find_python(const Value& given, const Environment& environment) {
    if (!given) {
        Path python = job_python({}, environment).program;
        if (python != "none") return python;
        throw Error(Exit::unchecked, "there is no python on PATH; activate the job's environment, or give its path");
    }
    for (const Path& program :
         {Path(*given) / "bin/python", is_dir(*given) ? project_python(*given).value_or("") : "",
          mentions(*given, "/") ? Path(*given) : find_program(*given, environment).value_or(*given)}) {
        if (is_program(program)) return program;
    }
    if (is_file(*given)) return *given;  // sbatch and python also take a script that is not executable.
    refuse("{} is not a program, a Python environment, or a project with a .venv or a .pixi directory", quote(*given));
}

const char* verdict_name(Exit status) {
    if (status == Exit::problem) return "failed";
    return status == Exit::fine ? "passed" : "unchecked";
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

FullReport report_of_error(const Error& error) {
    const Finding finding{"not-followed", Severity::note, error.what(),
                          "ask the admin to run `gpuenv validate --node`"};
    return {{{"verdict", verdict_name(Exit::unchecked)},
             {"python", nullptr},
             {"package_directories", Json::array()},
             {"gpu", {{"architectures", Json::array()}}},
             {"frameworks", Json::array()},
             {"findings", findings_json({finding})}},
            Exit::unchecked};
}

}  // namespace

FullReport full_report(const DoctorRequest& request) {
    const Config config = optional_config(request);
    const std::string partition = request.partition ? *request.partition : partition_in_effect(request.environment);
    const GpuTarget target = target_of(request, config, partition);
    std::optional<ReadOnly> read_only;
    if (!request.run) read_only.emplace(config);
    bool lacks_software = false;
    auto [environment, not_run] =
        preview_of(request.environment, [&] { return environment_of(request, config, partition, lacks_software); });
    if (lacks_software && !not_run) {
        not_run = {"not-followed", Severity::note, "a part of the profile's software is known only in a job",
                   "run `gpuenv doctor` in a job that has the profile"};
    }

    const Path python = find_python(request.path, environment);
    const Installed installed(request.run ? ask_wrapper(python, environment) : python, environment);
    ElfFiles files;
    Inspection inspection(installed, environment, target, files);
    const TrialRuns runs = request.run ? run_packages(inspection, request.show_progress) : TrialRuns();
    std::vector<Finding> findings = runs.findings;
    for (const Finding& finding : diagnose(inspection)) findings.push_back(finding);
    if (not_run) findings.push_back(*not_run);
    std::erase_if(findings, [&](const Finding& finding) { return contains(request.ignored, finding.id); });
    std::ranges::stable_sort(findings, {}, &Finding::severity);
    suggest_profiles({.config = config, .partition = partition, .environment = request.environment, .target = target},
                     installed, files, findings, request.show_progress);

    const Severity gravest = findings.empty() ? Severity::note : findings.front().severity;
    Exit status = gravest == Severity::error ? Exit::problem : Exit::fine;
    if (gravest == Severity::note && !inspection.has_gpu_software()) status = Exit::unchecked;
    if (not_run && status == Exit::fine) status = Exit::unchecked;
    Json report{{"verdict", verdict_name(status)}};
    report.update(summarize(inspection));
    if (request.run) report["runs"] = runs.reports;
    report["findings"] = findings_json(findings);
    return {report, status};
}

FullReport report_by_partition(DoctorRequest request, Strings partitions) {
    const Config config = load_config(request.config_file);
    if (partitions.empty()) {
        partitions = SlurmSite(request.environment).partitions();
        if (partitions.empty()) partitions = partitions_in(config);
        std::erase_if(partitions, [&](const std::string& name) {
            const PartitionRule* rule = rule_for(config, name);
            return rule == nullptr || (rule->archs.empty() && rule->problem.empty());
        });
        if (partitions.empty())
            throw Error(Exit::unchecked, "the config gives no partition a \"gpu\"; use --gpu and --driver");
    }
    Json rows = Json::array();
    Exit status = Exit::fine;
    std::size_t failures = 0;
    for (const std::string& name : partitions) {
        request.partition = name;
        request.show_progress("checking partition " + name);
        require_partition(name, config, request.environment);
        const FullReport one = [&] {
            try {
                return full_report(request);
            } catch (const Error& error) {
                // One broken rule or default must not hide the other partitions.
                if (++failures == partitions.size()) throw;
                return report_of_error(error);
            }
        }();
        rows.push_back({{"partition", name}});
        rows.back().update(one.json);
        if (status != Exit::problem && one.status != Exit::fine) status = one.status;
    }
    return {{{"verdict", verdict_name(status)}, {"partitions", rows}}, status};
}

Json suggest_build(const DoctorRequest& request, const std::string& framework) {
    const std::string name = equal_ignoring_case(framework, "pytorch") ? "torch" : lowercase(framework);
    if (!contains(frameworks_with_builds(), name))
        refuse("{} is not one of {}", quote(framework), join(frameworks_with_builds(), ", "));
    const GpuTarget target = target_of(request, optional_config(request),
                                       request.partition.value_or(partition_in_effect(request.environment)));
    if (target.archs.empty() && !target.driver) {
        throw Error(
            Exit::unchecked,
            request.partition
                ? fmt::format(
                      "the config gives partition {} no \"gpu\"; give --gpu and --driver, or ask the admin to add it",
                      quote(*request.partition))
                : "the GPU is not known; give --partition, or --gpu and --driver");
    }
    const PackageBuild* build = build_for(name, target);
    if (build == nullptr) fail("{}", no_build_text(name, target));

    const Strings requirements = requirements_of(*build, target);
    PythonInstall owner{.program = "python", .prefix = {}, .release = {}, .directories = {}};
    if (const Path python = job_python({}, request.environment).program; python != "none") {
        // Nobody is told to install into the system's Python.
        PythonInstall found = read_python_install(python, request.environment);
        if (found.kind != PythonKind::system) owner = std::move(found);
    }
    return {{"package", name},
            {"target", describe(target)},
            {"cuda", build->cuda.release()},
            {"requirements", requirements},
            {"driver_needed", driver_for_cuda(build->cuda)},
            {"command", Installer(owner, read_packages(owner)).install(requirements)}};
}

}  // namespace gpuenv::doctor
