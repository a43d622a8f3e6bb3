// How a command's name becomes a running program.
#include <array>

#include "doctor/python/wrappers.hpp"
#include "doctor/script/commands/commands.hpp"
#include "doctor/script/shell/flow.hpp"
#include "env/search_paths.hpp"
#include "env/users_code.hpp"

namespace gpuenv::script {
namespace {

bool is_project_tool(const std::string& name) {
    return name == "uv" || name == "pixi" || name == "poetry";
}

bool is_system_file(const Path& program) {
    const Path directory = program.parent_path();
    return is_system_program_directory(directory) || directory == "/usr/sbin" || directory == "/sbin";
}

std::string fix_for_no_command(Reader& reader, const Strings& words) {
    const State& state = reader.state;
    const std::string venv = state.text("VIRTUAL_ENV");
    if (words.front().starts_with('[')) return "put a blank after [ and before ]";
    if (is_file(state.absolute(words.front())))
        return fmt::format("write {}{}", words.front().ends_with(".py") ? "python " : "./", shell_word(words.front()));
    if (!venv.empty() && is_known(venv) && !is_dir(venv))
        return fmt::format("create the venv again; it was made in {}, and cannot be moved", venv);
    if (words.front().starts_with('-'))
        return "end the line before it with a backslash, and put no blank or comment after that";
    if (words.size() > 1 && words[1].starts_with('=')) return "put no blanks around the = of an assignment";
    if (words.front() == "nvcc") return "load CUDA's module, or name a profile; `gpuenv list` shows them";
    if (words.front() == "python" && locate(reader, "python3").path)
        return "activate an environment first, with `source` if a script does that; or write python3";
    return "load its module or activate its environment first";
}

void report_no_command(Reader& reader, const Strings& words, Launch launch) {
    const std::string& name = words.front();
    State& state = reader.state;
    const Path path = state.absolute(name);
    if (contains(name, '/') && path.filename() == "activate" && is_file(path)) {
        reader.fail("not-executable", path.native() + " is started as a program, so it activates nothing",
                    "write source " + shell_word(name));
        state.lacks_software = state.lacks_software || reader.guards == 0;
    } else if (contains(name, '/') && is_file(path)) {
        reader.fail("not-executable", path.native() + " is not executable", "chmod +x " + shell_word(path.native()));
    } else if (contains(name, '/')) {
        if (!state.history.last_builder.empty()) reader.add_start({.kind = Start::Kind::built_by_job, .program = path});
        if (reader.will_exist(path)) return reader.not_followed(path.native() + " is written by the job");
        reader.report_missing("missing-file", path.native() + " does not exist", "correct the path");
    } else if (!state.lacks_software) {
        const bool is_fatal = launch == Launch::as_work || contains(state.options, 'e') || name.starts_with("python");
        // Only an installation brings a new command.
        const Temporarily writer(state.history.last_writer, state.history.last_installer);
        reader.report_missing("missing-command", fmt::format("the command {} is not found", quote(name)),
                              fix_for_no_command(reader, words),
                              is_fatal ? doctor::Severity::error : doctor::Severity::warning);
    }
}

/// `words` start with the shell's name.
void run_shell(Reader& reader, const Path& shell, const Strings& words) {
    in_subshell(reader, [&] {
        State& state = reader.state;
        // A step sets Slurm's variables from its own options.
        const Temporarily unset(reader.options_for_variables,
                                contains(reader.callers, "srun") ? TextMap() : reader.options_for_variables);
        const Strings rest = start_shell(reader, shell, words_from(words, 1));
        if (rest.empty() || contains(state.options, 's')) {
            reader.not_followed("doctor does not follow the commands that a shell reads from its input");
            return note_writer(reader);
        }
        const bool has_text = contains(state.options, 'c');
        state.name = has_text && rest.size() > 1 ? rest[1] : rest.front();
        state.arguments = words_from(rest, has_text ? 2 : 1);
        if (rest.size() == 2 && rest.back().starts_with(unknown_mark)) state.arguments.reset();
        if (has_text) return run_text(reader, rest.front());
        const Path file = require_script(reader, rest.front());
        if (file.empty()) return note_writer(reader);
        try {
            run_file(reader, file, read_script_file(file));
        } catch (const Error& error) {
            reader.not_followed(error.what());
        }
    });
}

void run_script_file(Reader& reader, const Path& file, Strings interpreter, const Strings& words) {
    const Path named = interpreter.front();
    if (named.filename() != "env" && !is_program(named)) {
        return reader.fail(
            "missing-file",
            fmt::format("{} cannot start, because {} does not exist", file.native(), printable(named.native())),
            "correct its first line, or install it again if its environment has been moved");
    }
    const bool is_for_shell = is_shell(named) || (named.filename() == "env" && is_shell(interpreter.back()));
    if (!is_for_shell && interpreter_line(file).ends_with('\r') && !reader.made.contains(file.lexically_normal())) {
        return reader.fail("windows-line-ends", file.native() + " cannot start, because it has Windows line ends",
                           "sed -i 's/\\r$//' " + shell_word(file.native()));
    }

    interpreter.push_back(file);
    interpreter.insert(interpreter.end(), words.begin() + 1, words.end());
    const auto follow = [&] { start_program(reader, interpreter, Launch::as_work); };
    // The launcher of an installed program is seldom plain, and what it cannot show is no gap in the job's script.
    const bool is_installed = is_for_shell && mentions(file.parent_path().filename().native(), "bin");
    if (!is_installed) return follow();
    if (is_dir(file.parent_path().parent_path() / "conda-meta") || is_system_file(file) ||
        !reader.try_to_follow(follow))
        note_start(reader, file, words);
}

/// For a place on PATH that has no such command now.
bool may_become_command(const Reader& reader, const Path& path) {
    const History& history = reader.state.history;
    const std::string directory = path.parent_path().lexically_normal();
    return reader.made.contains(path.lexically_normal()) || reader.copy_targets.contains(path.lexically_normal()) ||
           reader.copy_targets.contains(directory) ||
           (reader.made.contains(directory) && !history.last_writer.empty()) ||
           (history.has_changed_modes && is_file(path));
}

}  // namespace

Location locate(Reader& reader, const std::string& name, bool any_file) {
    const State& state = reader.state;
    const auto is_usable = [&](const Path& path) {
        return any_file || (state.history.has_changed_modes && contains(name, '/')) ? is_present(path) && !is_dir(path)
                                                                                    : is_program(path);
    };
    const Strings directories =
        contains(name, '/') ? Strings{"."} : split(state.value("PATH").value_or(fallback_path), ':');
    if (!is_known(name)) return {std::nullopt, name};
    for (const std::string& directory : name.empty() ? Strings() : directories) {
        const Path path = state.absolute(Path(directory) / name);
        if (!is_known(path.native())) return {std::nullopt, path};
        if (is_usable(path)) return {path};
        if (!contains(name, '/') && may_become_command(reader, path))
            return {std::nullopt, reader.unknown("what the job puts into " + path.parent_path().native())};
    }
    return {};
}

void start_program(Reader& reader, const Strings& words, Launch launch) {
    const std::string& name = words.front();
    const std::string base = Path(name).filename();
    const bool is_plain = !contains(name, '/') || is_system_file(name);
    if (is_plain && (run_text_tool(reader, words) || run_housekeeping(reader, words))) return;
    if (!reader.take_step() || reader.callers.size() == call_depth_limit)
        return reader.not_followed("commands are nested too deeply");
    reader.callers.push_back(base);
    reader.uses_nvcc = reader.uses_nvcc || base == "nvcc";
    note_use_of_build(reader, name);
    const Location found = locate(reader, name);
    if (base == "spack" && words.size() > 1 && contains(std::array{"load", "unload", "env"}, words[1])) {
        reader.lose_track("doctor does not run spack");
    } else if (is_launcher(base) && (is_plain || base != "env") &&
               (found.path || !found.unknown.empty() || !base.starts_with("mpi"))) {
        run_launcher(reader, words);  // A node may have it where this machine does not.
    } else if (found.path) {
        start_file(reader, *found.path, words);
    } else if (is_plain &&
               ((!found.unknown.empty() && is_shell(base)) ||
                ((!found.unknown.empty() || reader.job.lacks_profile) && is_build_tool(base)) ||
                (is_project_tool(base) && (!found.unknown.empty() || !reader.state.history.last_installer.empty())))) {
        // Which copy it is makes no difference here.
        start_file(reader, "/bin" / Path(base), words);
    } else if (!found.unknown.empty()) {
        reader.not_followed(fmt::format("{} depends on {}",
                                        is_known(name) ? "which " + excerpt(name, 100) + " starts" : "the command",
                                        reader.source_of(found.unknown)));
        if (!is_known(name) && !contains(name, '/')) note_unseen_command(reader, "that command");
        note_writer(reader);
    } else if (const auto conda =
                   name == "conda" && contains(words, "activate") ? users_conda(reader.state) : std::nullopt) {
        run_conda_program(reader, *conda, words);
    } else {
        report_no_command(reader, words, launch);
        reader.state.print(reader.unknown_here("a program's output"));
    }
    reader.callers.pop_back();
}

void start_file(Reader& reader, const Path& program, const Strings& words) {
    const std::string name = program.filename();
    const std::string verb = words.size() > 1 ? words[1] : "";
    if (words.size() == 2 && contains(std::array{"--version", "-V", "-version", "--help"}, verb)) {
        reader.state.print(reader.unknown_here("the output of `" + name + "`"));
        reader.state.status = Status::presumed;
    } else if (is_shell(program)) {
        run_shell(reader, program, words);
    } else if (name == "conda" || name == "mamba" || name == "micromamba") {
        run_conda_program(reader, program, words);
    } else if (is_project_tool(name)) {
        run_project_tool(reader, words);
    } else if (is_build_tool(name) || name == "virtualenv") {
        run_build_tool(reader, name, words);
    } else if (const Strings interpreter =
                   doctor::is_named_python(program) ? Strings() : gpuenv::words(interpreter_line(program));
               !interpreter.empty()) {
        run_script_file(reader, program, interpreter, words);
    } else if (program.extension() == ".sh") {
        Strings command{"bash", program};
        command.insert(command.end(), words.begin() + 1, words.end());
        run_shell(reader, "/bin/bash", command);
    } else {
        note_start(reader, program, words);
    }
}

}  // namespace gpuenv::script
