#include "doctor/script/reading.hpp"

#include <array>
#include <fstream>

#include "doctor/inspection.hpp"
#include "doctor/python/plain_code.hpp"
#include "doctor/python/wrappers.hpp"
#include "doctor/script/commands/commands.hpp"
#include "doctor/script/shell/flow.hpp"
#include "env/search_paths.hpp"
#include "launch/activation.hpp"

namespace gpuenv::script {
namespace {

/// The words of the #! line, without `env`.
Strings first_line_of(std::string_view text) {
    Strings line = text.starts_with("#!") ? words(text.substr(2, text.find('\n') - 2)) : Strings();
    if (line.size() > 1 && Path(line.front()).filename() == "env")
        line.erase(line.begin(), line.begin() + (line[1] == "-S" ? 2 : 1));
    return line;
}

void set_job_variables(Reader& reader, const BatchOptions& batch) {
    State& state = reader.state;
    const ScriptJob& job = reader.job;
    state.variables.erase("CUDA_VISIBLE_DEVICES");
    state.set_exported("SLURM_SUBMIT_DIR", job.directory);
    state.set_exported("SLURM_JOB_NAME", batch.value("job-name").value_or(job.file.filename()));
    if (!job.partition.empty()) state.set_exported("SLURM_JOB_PARTITION", job.partition);
    for (const auto& [variable, option] : TextMap{{"ARRAY_TASK_ID", "array"},
                                                  {"GPUS", "gpus"},
                                                  {"GPUS_PER_NODE", "gpus-per-node"},
                                                  {"GPUS_PER_TASK", "gpus-per-task"}}) {
        if (!batch.value(option)) reader.options_for_variables["$SLURM_" + variable] = "--" + option;
    }
    // Several options set each of these, and any start of an option's name will do.
    const auto has_option = [&](std::string_view part, std::string_view other) {
        return has_any(batch.options, [&](auto& one) { return mentions(one.name, part) && one.name != other; });
    };
    if (!has_option("cpu", "mem-per-cpu") && !has_option("tres", ""))
        reader.options_for_variables["$SLURM_CPUS_PER_TASK"] = "--cpus-per-task";
    if (!has_option("task", "cpus-per-task")) reader.options_for_variables["$SLURM_NTASKS"] = "--ntasks";
    if (!state.value("TMPDIR")) state.set_exported("TMPDIR", reader.unknown("$TMPDIR"));
}

/// Without --export=ALL, a job gets the variables of a fresh login, and those that the option names.
bool drops_variables(const BatchOptions& batch) {
    const Strings items = split(lowercase(batch.value("export").value_or("all")), ',');
    return !contains(items, "all");
}

/// A running job has been given all this already.
void imitate_sbatch(Reader& reader, const BatchOptions& batch) {
    set_job_variables(reader, batch);
    reader.state.name = Path(spool_directory) / "job/slurm_script";
    reader.made.insert(reader.state.name);
    if (const BatchOption* option = batch.find("chdir")) {
        reader.place.line = option->line;
        change_directory(reader, option->value);
    }
    for (const char* name : {"output", "error"}) {
        if (const Value log = batch.value(name))
            reader.made.insert(reader.state.absolute(log_pattern(reader.job, batch, *log)).lexically_normal());
    }
    const BatchOption* option = batch.find("export");
    if (option == nullptr) return;
    reader.state.set_exported("SLURM_EXPORT_ENV", option->value);
    for (const std::string& item : split(option->value, ',')) {
        const std::size_t equals = item.find('=');
        if (equals != std::string::npos) reader.state.set_exported(item.substr(0, equals), item.substr(equals + 1));
    }
}

/// Beside a program that may use a GPU, a Python that needs only its standard library says nothing about the nodes.
void set_plain_pythons_aside(std::vector<Start>& starts) {
    const auto is_plain = [](const Start& start) {
        return doctor::is_named_python(start.program) && std::ranges::all_of(start.inputs, doctor::is_plain_code);
    };
    const auto may_use_gpu = [&](const Start& start) {
        return start.kind == Start::Kind::program && !start.is_question && !start.hides_gpus &&
               (doctor::is_named_python(start.program) ? !is_plain(start) : doctor::is_for_gpu(ElfFile(start.program)));
    };
    if (starts.size() < 2 || !has_any(starts, is_plain) || !has_any(starts, may_use_gpu)) return;
    for (Start& start : starts) start.hides_gpus = start.hides_gpus || is_plain(start);
}

}  // namespace

Environment exported_by(const BatchOptions& batch, Environment environment) {
    if (!drops_variables(batch)) return environment;
    environment = bare_environment(environment);
    const Strings named = split(*batch.value("export"), ',');
    const Strings kept{"HOME", "USER", "LOGNAME", "SHELL", "MODULEPATH", "MODULESHOME", "SLURM_CONF"};
    std::erase_if(environment, [&](const auto& variable) {
        return !contains(named, variable.first) && !contains(kept, variable.first);
    });
    environment.emplace("PATH", fallback_path);
    return environment;
}

std::string log_pattern(const ScriptJob& job, const BatchOptions& batch, std::string pattern) {
    for (const auto& [code, value] : {std::pair{"%x", batch.value("job-name").value_or(job.file.filename())},
                                      {"%u", text_of(job.environment, "USER")}}) {
        for (std::size_t at = 0; !value.empty() && (at = pattern.find(code, at)) != std::string::npos;
             at += value.size())
            pattern.replace(at, 2, value);
    }
    return pattern;
}

std::string read_script_file(const Path& file) {
    return read_file(file, script_size_limit);
}

bool is_job_script(const Path& file) {
    std::string start(std::size_t{16} << 10U, '\0');
    std::ifstream stream;
    if (is_file(file)) stream.open(file);
    start.resize(stream.read(start.data(), std::ssize(start)).gcount());
    if (start.starts_with("\177ELF")) return false;
    // Also with the NULs of UTF-16, so that sbatch's refusal can be explained.
    std::erase(start, '\0');
    if (mentions(start, "\n#SBATCH") || start.starts_with("#SBATCH")) return true;
    if (doctor::is_named_python(file) || is_dir(resolved(file).parent_path().parent_path() / "conda-meta"))
        return false;
    const Strings line = first_line_of(start);
    return line.empty() ? is_file(file) && contains(std::array{".sh", ".sbatch", ".slurm", ".job"}, file.extension())
                        : is_shell(line.front());
}

Reading read_script(const ScriptJob& job, const BatchOptions& batch, const Config& config) {
    const FileMemory files;
    Reader reader(job, batch, config);
    State& state = reader.state;
    for (const auto& [name, value] : job.environment) state.set_exported(name, value);
    for (const std::string& name : job.unknown_variables) state.set_exported(name, reader.unknown("$" + name));
    state.directory = job.directory;
    state.arguments = job.arguments;
    state.name = job.file;
    reader.place = {shown_name(job.file, job.directory), 1};
    if (job.is_to_be_submitted) imitate_sbatch(reader, batch);
    reader.place.line = 1;

    Strings line = first_line_of(job.text);
    if (line.empty()) line = {"/bin/bash"};
    const Location program = locate(reader, line.front());
    if (!is_shell(line.front()) && !line.front().ends_with("csh")) {
        line.push_back(job.file);
        start_program(reader, line, Launch::as_work);
    } else if (!program.path) {
        reader.fail("missing-file", fmt::format("the shell {} does not exist", line.front()), use_bash_fix(reader));
    } else if (!is_shell(line.front())) {
        reader.not_followed("doctor reads the scripts of bash and sh, and not those of csh");
    } else {
        // Slurm has then taken the job's variables from a login.
        if (job.is_to_be_submitted && drops_variables(batch)) read_login_files(reader);
        start_shell(reader, *program.path, words_from(line, 1));
        run_file(reader, job.file, job.text);
    }
    if (state.history.background != 0 && batch.has_directives && !reader.has_exit_trap) {
        reader.place.line = state.history.background;
        reader.fail("no-wait", "this program runs in the background, and Slurm ends it when the script ends",
                    "add the line `wait` at the end");
    }
    Reading reading = reader.result();
    set_plain_pythons_aside(reading.starts);
    // A program that is checked without them would seem to lack them, unless the script has unset them.
    for (Start& start : reading.starts) {
        for (const std::string& name : job.unknown_variables) {
            const Value value = lookup(job.environment, name);
            if (value && state.variables.contains(name)) start.environment.emplace(name, *value);
        }
    }
    if (reader.uses_arguments && !job.arguments)
        reading.findings.push_back({"skipped", doctor::Severity::note,
                                    "the script uses its arguments, and doctor took them to be right",
                                    "give them after --"});
    return reading;
}

std::string shown_name(const Path& file, const Path& directory) {
    const Path near = file.lexically_normal().lexically_proximate(directory);
    return near.native().starts_with("../..") ? file : near;
}

}  // namespace gpuenv::script
