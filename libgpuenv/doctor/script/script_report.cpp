#include "doctor/script/script_report.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/catalog.hpp"
#include "doctor/full_report.hpp"
#include "doctor/script/batch_checks.hpp"
#include "env/search_paths.hpp"
#include "env/undo.hpp"
#include "env/variables.h"
#include "launch/switching.hpp"
#include "profile/modules/modules.hpp"
#include "profile/modules/site_login.hpp"
#include "profile/scripts/read_only.hpp"
#include "profile/scripts/shell.hpp"

namespace gpuenv::script {
namespace {

using namespace doctor;

/// What is found for one partition.
struct ScriptCheck {
    Json summary = Json::object();
    std::vector<Finding> findings{};
    bool is_whole = true;

    void add(const Finding& finding) {
        if (!has_any(findings, [&](const Finding& other) { return other.message == finding.message; }))
            findings.push_back(finding);
    }
};

/// As the shell spells it, through any links.
Path submit_directory(const Environment& environment) {
    const Path named = text_of(environment, "PWD");
    return named.is_absolute() && same_file(named, ".") ? named : std::filesystem::current_path();
}

bool shows_gpu_use(const Start& start, const ProgramCheck& check) {
    if (check.summary.value("python", Json()).is_null()) return true;
    return has_any(start.inputs, [](const Path& file) {
        const std::string code = lowercase(read_if_possible(file));
        return mentions(code, "cuda") || mentions(code, "gpu");
    });
}

Finding no_gpu_requested(const Start& start, const ProgramCheck& check, const SlurmSite& slurm) {
    // A Python with torch may only prepare data, and a site without GRES has GPUs that nobody asks for.
    const bool is_sure = shows_gpu_use(start, check) && start.doubt.empty() &&
                         (slurm.conf_lines().empty() || mentions(slurm.setting("grestypes"), "gpu"));
    return {"no-gpu-requested", is_sure ? Severity::error : Severity::warning,
            fmt::format("{}: {} can use a GPU, but the script asks Slurm for none", start.place.text(),
                        start.program.native()),
            "add `#SBATCH --gres=gpu:1`, unless you give that to sbatch"};
}

Json describe(const Start& start) {
    return {{"path", start.program},
            {"file", start.place.file},
            {"line", start.place.line},
            {"modules", loaded_modules(start.environment)}};
}

/// Returns the first that can use a GPU.
std::optional<std::pair<Start, ProgramCheck>> check_starts(const std::vector<Start>& starts,
                                                           const Environment& at_start, DoctorRequest request,
                                                           const Destination& destination, ScriptCheck& result) {
    std::optional<std::pair<Start, ProgramCheck>> main;
    Json programs = Json::array();
    std::vector<Finding> without_gpu;
    for (const Start& start : starts) {
        if (start.kind != Start::Kind::program) programs.push_back(describe(start));
        if (start.kind != Start::Kind::program) continue;
        const InDirectory there(start.directory);  // Paths in its variables may be relative.
        request.script_changes = changes_between(at_start, start.environment);
        const auto without_gpus =
            start.hides_gpus ? std::optional(Destination{destination.config, destination.partition, {{}, {}, "", true}})
                             : std::nullopt;
        const ProgramCheck check =
            check_program(start.program, start.environment, request, without_gpus ? *without_gpus : destination);
        if (start.is_system_tool && !check.has_gpu_software) continue;
        if (result.summary.empty() || (!main && check.has_gpu_software)) result.summary = check.summary;
        if (!main && check.has_gpu_software) main = {start, check};
        programs.push_back(describe(start));
        for (Finding finding : check.findings) {
            if (start.hides_gpus && finding.id == "skipped") continue;
            finding.message = start.place.text() + ": " + finding.message;
            const bool is_doubted = finding.severity == Severity::error && !start.doubt.empty();
            if (is_doubted)
                finding = {finding.id, Severity::warning,
                           fmt::format("{}. That is not certain, because {}", finding.message, start.doubt),
                           finding.fix};
            result.is_whole = result.is_whole && !is_doubted && finding.id != "not-followed";
            finding.id == "no-framework" ? without_gpu.push_back(finding) : result.add(finding);
        }
    }
    if (!main) std::ranges::for_each(without_gpu, [&](const Finding& finding) { result.add(finding); });
    if (!main && result.findings.empty())
        result.add({"no-framework", Severity::note, "the script starts no program that could use a GPU", ""});
    result.summary["programs"] = programs;
    return main;
}

void check_builds(const std::vector<NvccCall>& calls, const GpuTarget& target, ScriptCheck& result) {
    for (const NvccCall& call : calls) {
        const std::string refusal = call.cuda ? why_build_fails(call, *call.cuda) : "";
        const std::string misfit = refusal.empty() ? why_build_cannot_run(call, call.cuda, target) : refusal;
        if (misfit.empty() || !call.is_certain) continue;
        result.add({"no-gpu-code", Severity::error, call.place.text() + ": " + misfit,
                    "give nvcc -arch=native, with a CUDA that supports the GPU; `gpuenv list` shows the profiles"});
    }
}

Destination destination_for(DoctorRequest& request, const BatchOptions& batch) {
    if (!request.profile) request.profile = batch.value("gpuenv");
    // A script names its partition whether or not gpuenv knows of it.
    DoctorRequest elsewhere = request;
    elsewhere.partition.reset();
    elsewhere.profile.reset();
    elsewhere.archs = request.archs.value_or(std::vector<GpuArch>());
    Destination destination = request.partition ? destination_of(elsewhere) : destination_of(request);
    if (request.partition && rule_for(destination.config, *request.partition) != nullptr) {
        destination = destination_of(request);
    } else if (request.partition) {
        destination.partition = *request.partition;
    }
    for (const BatchOption& option : request.archs ? std::vector<BatchOption>() : batch.options) {
        const auto arch = arch_of_model(gpu_type_in(option));
        if (arch && destination.target.archs.size() != 1) destination.target.archs = {*arch};
    }
    return destination;
}

/// The profile was applied with this machine's login scripts, which may tell the kinds of node apart.
Strings variables_of_login(const Environment& job) {
    const auto active = read_active_profile(job);
    if (!active || active->module_init.empty()) return {};
    return variables_by_node(site_login(active->module_init, job, active->login_settings), {}, job);
}

/// If auto rejects every profile, `rejection` says why. The check goes on under the default, to find the cause.
AutoActivation auto_for_script(const AutoActivation& choose, const ScriptJob& job, Value& rejection) {
    return [choose, &job, &rejection](const Config& config, ProfileRequest wanted, const Environment& now) {
        wanted.command = job.arguments.value_or(Strings());
        wanted.command.insert(wanted.command.begin(), job.file);
        try {
            return choose(config, wanted, now);
        } catch (const NoneCompatible& error) {
            rejection = error.reasons();
        }
        const Value name = Catalog(config, wanted.partition).default_name();
        try {
            if (name)
                return activate(
                    config, {.name = *name, .partition = wanted.partition, .chosen_by = ChosenBy::partition_default},
                    now);
        } catch (const Error&) {
            return deactivate(now);
        }
        return deactivate(now);
    };
}

Finding profile_failed(const ScriptJob& job, const BatchOptions& batch, const std::string& why, const char* fix) {
    const BatchOption* option = batch.find("gpuenv");
    const Place place{shown_name(job.file, job.directory), option == nullptr ? 1 : option->line};
    return {"profile-failed", Severity::error, place.text() + ": " + why, fix};
}

ScriptCheck check_in_partition(DoctorRequest request, ScriptJob job, const BatchOptions& batch,
                               const SlurmSite& slurm) {
    const Destination destination = destination_for(request, batch);
    const ReadOnly read_only(destination.config);
    ScriptCheck result;
    request.environment = exported_by(batch, request.environment);
    Value rejection;
    request.activate_auto = auto_for_script(request.activate_auto, job, rejection);
    job.environment = request.environment;
    job.partition = destination.partition;
    try {
        const Preview preview = preview_job(request, destination);
        job.environment = preview.environment;
        if (preview.not_run) result.add(*preview.not_run);
        result.is_whole = !preview.not_run;
    } catch (const Error& error) {
        if (batch.find("gpuenv") == nullptr && request.profile) throw;
        // A kind of node may have modules that this machine lacks.
        if (request.kind && dynamic_cast<const ScriptFailed*>(&error) != nullptr) throw;
        result.add(profile_failed(job, batch, error.what(), ""));
        return result;
    }
    if (request.kind) job.unknown_variables = variables_of_login(job.environment);
    std::erase_if(job.unknown_variables,
                  [&](const std::string& name) { return request.node_variables.contains(name); });
    const Reading reading = read_script(job, batch, destination.config);
    for (const Finding& finding : reading.findings) result.add(finding);
    check_builds(reading.nvcc_calls, destination.target, result);
    if (reading.unseen && result.findings.empty() && !has_any(reading.starts, std::mem_fn(&Start::is_work)))
        result.add({"not-followed", Severity::note, reading.unseen->place.text() + ": " + reading.unseen->doubt,
                    "check that part with `gpuenv doctor --run -- COMMAND`, in the job's environment"});
    const auto main = check_starts(reading.starts, job.environment, request, destination, result);
    if (rejection && !has_any(result.findings, [](const Finding& one) { return one.severity == Severity::error; }))
        result.add(profile_failed(job, batch, *rejection, "use --gpuenv=none, or name one of `gpuenv list`"));
    result.is_whole = result.is_whole && reading.is_whole && main;
    if (main && batch.has_directives && !batch.has_components && !has_any(batch.options, asks_for_gpus))
        result.add(no_gpu_requested(main->first, main->second, slurm));
    result.summary["profile"] = or_null(text_of(job.environment, profile_variable));
    result.summary["modules"] = main ? loaded_modules(main->first.environment) : reading.modules;
    return result;
}

std::string default_partition(const SlurmSite& slurm) {
    for (const SlurmLine& line : slurm.conf_lines()) {
        if (line.contains("partitionname") && lowercase(text_of(line, "default")) == "yes")
            return line.at("partitionname");
    }
    for (const std::string& name : words(slurm.ask({"sinfo", "--noheader", "--format=%P"}).value_or(""))) {
        if (name.ends_with('*')) return name.substr(0, name.size() - 1);
    }
    return "";
}

/// Those that the job may run in. One with no name if that is not known.
Strings partitions_of(const DoctorRequest& request, const ScriptJob& job, const BatchOptions& batch,
                      const SlurmSite& slurm, ScriptCheck& result) {
    if (request.partition) require_partition(*request.partition, destination_of(request).config, request.environment);
    if (request.partition || !batch.has_directives) return {request.partition.value_or("")};
    const BatchOption* option = batch.find("partition");
    if (option == nullptr || option->value.empty()) return {default_partition(slurm)};
    Strings names = words(option->value, ",");
    // Slurm's controller is asked only about a name that slurm.conf does not have.
    const auto is_in_conf = [&](const std::string& name) {
        return has_any(slurm.conf_lines(),
                       [&](const SlurmLine& line) { return text_of(line, "partitionname") == name; });
    };
    const Strings known =
        batch.value("clusters") || std::ranges::all_of(names, is_in_conf) ? Strings() : slurm.partitions();
    for (const std::string& name : known.empty() ? Strings() : except(names, known)) {
        const Place place{shown_name(job.file, job.directory), option->line};
        result.add({"unknown-partition", Severity::error,
                    fmt::format("{}: there is no partition {}", place.text(), quote(name)),
                    fmt::format("did you mean {}?", quote(nearest(name, known).value_or(known.front())))});
        std::erase(names, name);
    }
    return names.empty() ? Strings{""} : names;
}

/// A script chooses the nvcc that doctor asks for its version. So root reads another's script as that user.
void become_owner_of(const Path& file) {
    struct stat status{};
    if (getuid() != 0 || stat(file.c_str(), &status) != 0 || status.st_uid == 0) return;
    const passwd* owner = getpwuid(status.st_uid);
    const gid_t group = owner == nullptr ? status.st_gid : owner->pw_gid;
    if ((owner == nullptr ? setgroups(0, nullptr) : initgroups(owner->pw_name, group)) != 0 || setgid(group) != 0 ||
        setuid(status.st_uid) != 0)
        fail("cannot read {} as its owner: {}", file.native(), errno_text());
}

}  // namespace

std::pair<Strings, BatchOptions> submission_of(const DoctorRequest& request) {
    const bool is_script = request.path && is_job_script(*request.path);
    const BatchOptions batch =
        is_script ? read_batch_options(read_if_possible(*request.path, script_size_limit), request.environment)
                  : BatchOptions();
    ScriptCheck check;
    Strings partitions = partitions_of(request, {}, batch, SlurmSite(request.environment), check);
    std::erase(partitions, "");
    return {check.findings.empty() ? partitions : Strings(), batch};
}

FullReport report_on_path(const DoctorRequest& request) {
    if (!request.path || !is_job_script(*request.path)) return full_report(request);
    const Path directory = submit_directory(request.environment);
    ScriptJob job{.file = tidy(directory / *request.path),
                  .text = {},
                  .arguments = request.arguments,
                  .environment = request.environment,
                  .directory = directory,
                  .partition = {}};
    try {
        job.text = read_script_file(job.file);
    } catch (const Error& error) {
        refuse("{}", error.what());
    }
    become_owner_of(job.file);
    ScriptCheck all{.findings = check_saved_form(job.text, *request.path, mentions(job.text, "#SBATCH"))};
    const BatchOptions batch = read_batch_options(job.text, request.environment);
    job.is_to_be_submitted = batch.has_directives;

    const SlurmSite slurm(request.environment);
    for (const Finding& finding : check_directives(job, batch, slurm)) all.add(finding);
    const bool gpus_are_ignored = has_any(
        all.findings, [](auto& one) { return one.id == "ignored-directive" && one.severity == Severity::error; });

    const Strings partitions = partitions_of(request, job, batch, slurm, all);
    const bool is_refused = has_any(
        all.findings, [](auto& one) { return one.severity == Severity::error && one.id != "output-directory"; });
    if (const auto refusal = is_refused ? std::nullopt : ask_sbatch(job, batch, slurm, request.partition))
        all.add(*refusal);
    for (const std::string& partition : partitions) {
        DoctorRequest there = request;
        there.partition = partition.empty() ? Value() : partition;
        const ScriptCheck one = check_in_partition(there, job, batch, slurm);
        const bool is_first = &partition == &partitions.front();
        if (is_first) all.summary = one.summary;
        for (Finding finding : one.findings) {
            const bool is_new =
                !has_any(all.findings, [&](const Finding& other) { return other.message == finding.message; });
            if (!is_first) finding.message += fmt::format(" (in partition {})", partition);
            if (is_new && !(gpus_are_ignored && finding.id == "no-gpu-requested")) all.add(finding);
        }
        all.is_whole = all.is_whole && one.is_whole;
    }
    Json summary{{"script", job.file},          {"partition", or_null(join(partitions, ","))},
                 {"python", nullptr},           {"package_directories", Json::array()},
                 {"frameworks", Json::array()}, {"gpu", {{"architectures", Json::array()}}},
                 {"modules", Json::array()},    {"programs", Json::array()}};
    summary.update(all.summary);
    if (summary.contains("checked"))
        summary["checked"] =
            "Followed the script to each program that it starts. " + summary["checked"].get<std::string>();
    return make_report(summary, all.findings, all.is_whole, request);
}

}  // namespace gpuenv::script
