#include "auto/job_software.hpp"

#include <array>

#include "base/error.hpp"
#include "doctor/python/wrappers.hpp"
#include "doctor/script/commands/commands.hpp"
#include "doctor/script/reading.hpp"
#include "env/search_paths.hpp"
#include "env/undo.hpp"
#include "profile/modules/modules.hpp"
#include "profile/scripts/read_only.hpp"

namespace gpuenv {
namespace {

bool is_sure(const script::Reading& reading) {
    return reading.is_whole && !has_any(reading.starts, [](auto& start) { return !start.doubt.empty(); });
}

/// Loading each profile's modules is slow, and most scripts start the same programs whatever those set.
script::Reading read_under_any_profile(script::ScriptJob job, const script::BatchOptions& batch,
                                       const doctor::JobContext& context, Whereabouts where) {
    ProfileVariables variables(job.text, context, where);
    const Environment given = job.environment;
    const auto read = [&] {
        job.environment = patched(given, variables.known());
        job.unknown_variables = variables.unknown();
        return script::read_script(job, batch, context.config);
    };
    script::Reading reading = read();
    if (!is_sure(reading) && variables.try_profiles()) reading = read();
    // They are not the script's changes, and each profile is tried with its own.
    for (script::Start& start : reading.starts) {
        for (const auto& [name, value] : variables.known()) {
            if (lookup(start.environment, name) == value) assign(start.environment, name, lookup(given, name));
        }
    }
    return reading;
}

bool is_script_file(const std::string& name) {
    return mentions(name, "/") && script::is_job_script(name);
}

bool has_script(const Strings& command) {
    return !command.empty() &&
           (is_script_file(command.front()) || (command.size() > 1 && script::is_shell(command.front())));
}

/// A launcher, such as numactl, may start any program.
bool may_start_native_program(const Strings& command, const Environment& environment, const Path& directory) {
    if (command.empty()) return false;
    const std::string& name = command.front();
    const auto program = mentions(name, "/") ? std::optional(directory / name) : find_program(name, environment);
    return script::is_launcher(Path(name).filename()) ||
           (program && !doctor::is_named_python(*program) && !is_system_program_directory(program->parent_path()) &&
            ElfFile(*program).state == ElfFile::State::sound);
}

/// Nothing if `command` only starts a Python or one of the system's tools.
std::optional<script::Reading> read_command(const Strings& command, const doctor::JobContext& context,
                                            const script::BatchOptions* submission, Whereabouts where) try {
    const Path directory = submission == nullptr ? "" : submission->value("chdir").value_or("");
    if (!has_script(command) && !may_start_native_program(command, context.environment, directory)) return std::nullopt;
    const bool is_file = is_script_file(command.front());
    Strings quoted = command;
    for (std::string& word : quoted) word = shell_quote(word);
    script::ScriptJob job{.file = std::filesystem::absolute(command.front()),
                          .text = is_file ? script::read_script_file(command.front()) : join(quoted, " "),
                          .arguments = Strings(command.begin() + 1, command.end()),
                          .environment = context.environment,
                          .directory = std::filesystem::current_path(),
                          .partition = context.partition,
                          .lacks_profile = true};
    const script::BatchOptions batch =
        submission != nullptr ? *submission : script::read_batch_options(job.text, job.environment);
    job.is_to_be_submitted =
        submission != nullptr || (batch.has_directives && !job.environment.contains("SLURM_JOB_ID"));
    if (job.is_to_be_submitted) job.environment = script::exported_by(batch, job.environment);
    return read_under_any_profile(job, batch, context, where);
} catch (const std::exception& error) {
    return script::Reading{.starts = {},
                           .findings = {{"not-followed", doctor::Severity::note, error.what(), ""}},
                           .modules = {},
                           .uses_nvcc = false,
                           .is_whole = false};
}

/// Such a file may only prepare data or use another package, and then works whatever its environment has.
bool shows_no_use_of(const Framework* framework, const Path& file) {
    constexpr std::array frameworks{"torch", "jax", "tensorflow", "cupy", "paddle"};
    constexpr std::array users{"keras", "flax", "transformers", "lightning", "vllm"};
    std::string code = lowercase(read_if_possible(file));
    if (code.starts_with("#!")) code.erase(0, code.find('\n'));  // The environment may be named after its framework.
    const auto has = [&](std::string_view sign) { return mentions(code, sign); };
    if (code.empty() || has_any(users, has) || (framework != nullptr && has(framework->name))) return false;
    return has_any(frameworks, has) ? framework != nullptr : !has("cuda") && !has("gpu");
}

bool has_gpu_packages(const doctor::Installed& installed, const Environment& environment, ElfFiles& files) {
    if (installed.main_framework() != nullptr) return true;
    const doctor::Inspection inspection(installed, environment, {}, files);
    return installed.frameworks.empty() ? inspection.has_gpu_software()
                                        : has_any(inspection.imports, std::mem_fn(&doctor::Import::uses_gpu));
}

enum class Odds { certain, likely, unknown };

/// True if the profile is now chosen by it: it is the first that uses a GPU, or the first Python until there is one.
bool take_program(const JobPython& program, const Environment& environment, Odds odds, JobSoftware& software) {
    ElfFiles files;
    const auto installed = std::make_shared<const doctor::Installed>(program.program, environment);
    const bool uses_gpu = has_gpu_packages(*installed, environment, files);
    const bool is_certain = odds == Odds::certain;
    if (uses_gpu && odds != Odds::unknown)
        (is_certain ? software.gpu_programs : software.likely_programs).push_back({installed, environment});
    const auto cuda_of = [](const doctor::Installed& one) {
        const auto* framework = one.main_framework();
        return framework != nullptr && framework->cuda ? framework->cuda->major : 0;
    };
    const int first = software.uses_gpu && !software.is_certain ? cuda_of(*software.installed) : 0;
    if (const int own = cuda_of(*installed); first != 0 && own != 0 && own != first) software.is_undecided = true;
    const bool is_first_python = !software.installed && doctor::is_named_python(program.program);
    if (software.uses_gpu || !(uses_gpu || is_first_python)) return false;
    software.python = program;
    software.installed = installed;
    software.uses_gpu = uses_gpu;
    software.is_certain = is_certain;
    return true;
}

bool shows_no_use_of_python(const Strings& command, const JobSoftware& software) {
    if (has_script(command)) return software.gap.empty();
    if (software.python.origin != commands_python) return true;
    const std::string* file = find_first(command, [](const std::string& word) { return word.ends_with(".py"); });
    return file != nullptr && shows_no_use_of(software.installed->main_framework(), *file);
}

Odds odds_of(const script::Start& start) {
    return start.doubt.empty() ? Odds::certain : start.may_change ? Odds::unknown : Odds::likely;
}

void take_start(const script::Start& start, const Environment& before, bool is_command, JobSoftware& software) {
    const InDirectory there(start.directory);
    const std::string origin =
        is_command ? "the command's program" : fmt::format("the program of the script's line {}", start.place.line);
    if (!take_program({start.program, origin}, start.environment, odds_of(start), software)) return;
    software.script_changes = changes_between(before, start.environment);
    software.is_idle = software.may_go_without_gpu =
        std::ranges::all_of(start.inputs, std::bind_front(shows_no_use_of, software.installed->main_framework()));
}

}  // namespace

JobSoftware job_software(const Strings& command, const doctor::JobContext& context,
                         const script::BatchOptions* submission, Whereabouts where) {
    const ReadOnly read_only(context.config);
    script::Reading reading = read_command(command, context, submission, where).value_or(script::Reading());
    JobSoftware software;
    const Strings had = loaded_modules(context.environment);
    software.has_modules = reading.modules != had || has_any(reading.starts, [&](auto& start) {
                               return loaded_modules(start.environment) != had;
                           });
    const auto& calls = reading.nvcc_calls;
    software.uses_nvcc =
        reading.uses_nvcc && (calls.empty() || !std::ranges::all_of(calls, &script::NvccCall::has_own_toolkit));
    std::ranges::copy_if(calls, std::back_inserter(software.nvcc_calls), &script::NvccCall::is_certain);
    // Without its profile the script may fail where the job will not, so only the place is told.
    const auto* stop = find_first(reading.findings, [](auto& one) {
        return one.id == "not-followed" || one.severity == doctor::Severity::error;
    });
    if (stop != nullptr)
        software.gap = mentions(stop->message, ", line ")
                           ? fmt::format("at line {}", number_after(stop->message, ", line "))
                           : "at all";
    const auto is_work = [](const script::Start& start) { return start.is_work() && !start.is_question; };
    if (has_any(reading.starts, is_work)) std::erase_if(reading.starts, std::mem_fn(&script::Start::is_question));
    const bool is_command = !has_script(command);
    for (const script::Start& start : reading.starts) {
        const bool is_last_build = start.may_change && !doctor::is_named_python(start.program);
        if (start.kind == script::Start::Kind::program && !start.hides_gpus && !is_last_build)
            take_start(start, context.environment, is_command, software);
    }
    if (!software.uses_gpu && reading.unseen && !reading.unseen->program.empty())
        take_start(*reading.unseen, context.environment, is_command, software);
    // The job may do its work in another way on the nodes that suit none of them.
    const auto is_opaque = [](const script::Start& start) {
        return start.is_work() && (start.kind != script::Start::Kind::program || start.may_change);
    };
    if (!software.gpu_programs.empty() || has_any(reading.starts, is_opaque)) software.likely_programs.clear();
    if (software.installed) return software;
    const InDirectory there(submission == nullptr ? "" : submission->value("chdir").value_or(""));
    software.python = job_python(command, context.environment);
    if (software.python.program != "none")
        take_program(JobPython(software.python), context.environment,
                     software.gap.empty() ? Odds::certain : Odds::unknown, software);
    if (software.installed && !command.empty()) software.is_idle = shows_no_use_of_python(command, software);
    return software;
}

}  // namespace gpuenv
