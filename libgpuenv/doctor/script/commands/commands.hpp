// What each command does to the shell and to the job. A function that returns bool tells whether the command was its
// own.
#pragma once

#include <span>

#include "doctor/script/shell/reader.hpp"

namespace gpuenv::script {

inline std::string use_bash_fix(const Reader& reader) {
    return std::string("make the script's first line #!/bin/bash") +
           (contains(reader.callers, "sh") ? ", and start it with bash in place of sh" : "");
}

inline Strings words_from(const Strings& words, std::size_t first) {
    return {words.begin() + static_cast<std::ptrdiff_t>(std::min(first, words.size())), words.end()};
}

// builtins.cpp

bool run_builtin(Reader& reader, const Strings& words);
/// False if it fails.
bool change_directory(Reader& reader, const std::string& directory);

// variables.cpp

void declare_variables(Reader& reader, const Strings& words, const std::vector<Assignment>& assignments);
/// `set`, `unset`, `shift`, `read` and the like.
bool run_variable_builtin(Reader& reader, const Strings& words);
/// From the text in which bash exports it.
void import_function(Reader& reader, const std::string& name, const std::string& text);

// text_tools.cpp

/// Commands whose output a script builds its paths from, such as `dirname`.
bool run_text_tool(Reader& reader, const Strings& words);
/// Nothing if it cannot be read, or may be different in the job.
Value small_file(Reader& reader, const std::string& name);

// housekeeping.cpp

/// The system's commands that do none of the job's work, such as `date` and `cp`.
bool run_housekeeping(Reader& reader, const Strings& words);
/// The current command may create any file.
void note_writer(Reader& reader);
void note_installer(Reader& reader);

// modules.cpp

bool run_module(Reader& reader, const Strings& words);
struct ModuleLines {
    std::size_t count = 0;
    bool are_loaded = false;
};
/// Starting the module system takes longer than a module, so it gets the plain `module load` lines at the start of
/// `commands` at once. If that fails, nothing has changed.
ModuleLines load_modules_together(Reader& reader, std::span<const NodeRef> commands);
/// A file that defines `module`.
bool source_module_init(Reader& reader, const Path& file, const std::string& text);
/// What gpuenv's hooks do in a job once the script has chosen another toolkit or Python.
void let_profile_follow(Reader& reader);
/// Keeps the values that the script has not changed, with their unknown parts.
void apply_patch(Reader& reader, const Patch& patch);

// conda.cpp

/// `conda activate` and its siblings, where the shell has conda's function.
bool run_conda_function(Reader& reader, const Strings& words);
/// The program itself, or mamba's.
void run_conda_program(Reader& reader, const Path& program, const Strings& words);
/// conda.sh, or conda's `activate`.
bool source_conda_file(Reader& reader, const Path& file);
/// What `conda activate` does once it has found the environment.
void enter_conda_environment(Reader& reader, const Path& prefix, bool stacks = false);

// conda_places.cpp

/// The environment with this name or path, for the installation in `root`. Reports it if there is none.
std::optional<Path> find_conda_environment(Reader& reader, const Path& root, const std::string& name);
/// The program of an installation in the usual places of the home, for a message.
std::optional<Path> users_conda(const State& state);
bool activates_base(const Reader& reader, const Path& root);

// projects.cpp

/// uv, pixi and poetry.
void run_project_tool(Reader& reader, const Strings& words);
bool run_pixi_hook(Reader& reader, const Strings& words);

// launchers.cpp

/// Commands that start another, such as srun, and container runtimes.
bool is_launcher(const std::string& name);
void run_launcher(Reader& reader, const Strings& words);
/// Where a command's own options end. `with_value` and `without_value` list the options that are known.
std::size_t end_of_options(Reader& reader, const Strings& words, std::size_t first, std::string_view with_value,
                           std::string_view without_value = "");
/// The value of the last of these options before `end`.
Value option_value(const Strings& words, std::size_t end, const Strings& names);

// programs.cpp

enum class Launch {
    by_shell,  ///< If the command is not found, the script goes on.
    as_work,   ///< Through a launcher, so the job is there to run it.
};

struct Location {
    std::optional<Path> path;
    std::string unknown{};  ///< The part of PATH or of the name on which it depends, if that is not known.
};

/// As the shell finds a command. With `any_file`, as `source` finds a file.
Location locate(Reader& reader, const std::string& name, bool any_file = false);
void start_program(Reader& reader, const Strings& words, Launch launch);
/// The same for a program that has been found.
void start_file(Reader& reader, const Path& program, const Strings& words);

// builds.cpp

bool is_build_tool(const std::string& name);
void run_build_tool(Reader& reader, const std::string& name, const Strings& words);
/// For a command that starts, since the script may have compiled it.
void note_use_of_build(Reader& reader, const std::string& name);

// interpreters.cpp

/// Notes that `program` starts, and checks that the script that `words` give it exists.
void note_start(Reader& reader, const Path& program, const Strings& words);
/// For a command that starts others which are not followed. `what` names it in a message.
void note_unseen_command(Reader& reader, const std::string& what);
/// Reports a script that does not exist. Empty unless it does.
Path require_script(Reader& reader, const std::string& name);

}  // namespace gpuenv::script
