#include <array>

#include "doctor/script/commands/commands.hpp"
#include "doctor/script/shell/expansion.hpp"
#include "doctor/script/shell/flow.hpp"

namespace gpuenv::script {
namespace {

constexpr std::array without_effect{":",     "true",     "hash",    "trap", "umask",  "ulimit",
                                    "shopt", "unalias",  "wait",    "jobs", "disown", "times",
                                    "bind",  "complete", "history", "kill", "alias"};
constexpr std::array only_in_bash{"source", "pushd", "popd", "shopt", "let", "declare", "typeset", "mapfile"};

void note_failed_cd(Reader& reader) {
    if (reader.guards == 0 && reader.manner == Manner::script) reader.state.has_failed_cd = true;
}

void run_cd(Reader& reader, Strings words) {
    State& state = reader.state;
    const std::string command = words.front();
    const bool is_physical = contains(words, "-P");
    std::erase_if(words, [](const std::string& word) { return word == "-P" || word == "-L" || word == "--"; });
    std::string target = words.size() > 1 ? words[1] : state.text("HOME");
    if (words.size() > 2 && !state.is_dash && is_known(join(words, "")) && !words[1].starts_with('-')) {
        reader.fail("missing-directory", fmt::format("`{}` gets more than one word", command),
                    "put a name with blanks in double quotes");
        note_failed_cd(reader);
        return;
    }
    if (!state.text("CDPATH").empty() && target.find_first_of("/.-") != 0 && !is_dir(state.absolute(target)))
        target = reader.unknown("$CDPATH");
    if (target == "-") target = state.text("OLDPWD");
    if (command == "popd" || (command == "pushd" && words.size() == 1))
        target = state.directory_stack.empty() ? reader.unknown_here("`popd`") : state.directory_stack.back();
    const std::string before = state.directory;
    if (!change_directory(reader, target)) return;
    if (is_physical && is_dir(state.directory)) state.directory = resolved(state.directory);
    if (command == "pushd") state.directory_stack.push_back(before);
    if (command == "popd" && !state.directory_stack.empty()) state.directory_stack.pop_back();
}

void report_missing_source(Reader& reader, const std::string& name) {
    const bool is_environment = Path(name).filename() == "activate" || name.ends_with("conda.sh");
    const std::string message = name == "activate"
                                    ? "`activate` is not on PATH, so no environment is activated"
                                    : fmt::format("{} does not exist", reader.state.absolute(name).native());
    const char* fix = name == "activate" ? "load conda's module first, or give the whole path of conda's bin/activate"
                      : is_environment   ? "create the environment, or correct its path"
                                         : "correct the path";
    // Nearly every script goes on well without the start-up file of a shell.
    if (Path(name).filename().native().starts_with(".bash") || name.ends_with("bashrc"))
        return reader.fail("missing-file", message, fix, doctor::Severity::warning);
    reader.miss_software(is_environment ? "unknown-environment" : "missing-file", message, fix);
}

void run_source(Reader& reader, const Strings& words) {
    State& state = reader.state;
    if (words.size() < 2) return;
    Location found = locate(reader, words[1], true);
    // Unlike bash, dash does not look in the working directory.
    if (!found.path && found.unknown.empty() && !state.is_dash) found = locate(reader, state.absolute(words[1]), true);
    if (!found.unknown.empty())
        return state.is_in_doubt ? void()
                                 : reader.lose_track("the file to read depends on " + reader.source_of(found.unknown));
    if (!found.path && reader.will_exist(state.absolute(words[1])))
        return reader.lose_track(fmt::format("{} is written by the job", words[1]));
    if (!found.path) return report_missing_source(reader, words[1]);
    if (words.size() == 2 || state.is_dash) return source_file(reader, *found.path, Manner::script);
    const auto arguments = std::exchange(state.arguments, words_from(words, 2));
    source_file(reader, *found.path, Manner::script);
    state.arguments = arguments;
}

void leave(Reader& reader, const Strings& words) {
    State& state = reader.state;
    const std::string& command = words.front();
    const std::string operand = words.size() > 1 ? words[1] : "";
    if (command == "break" || command == "continue") {
        state.flow = command == "break" ? Flow::leave_loop : Flow::next_round;
        state.loops_to_leave = std::max(parse_number(operand).value_or(1) - 1, 0);
        return;
    }
    if (!operand.empty()) state.status = status_for(is_known(operand) ? std::optional(operand == "0") : std::nullopt);
    if (command == "exit") reader.give_up_after_failure();
    // Outside a function or a sourced file, `return` only fails.
    if (command == "exit" || reader.callers.size() > 1)
        state.flow = command == "exit" ? Flow::leave_shell : Flow::leave_function;
}

/// `command`, `builtin` and `exec`.
void run_other_command(Reader& reader, const Strings& words) {
    const std::size_t first = end_of_options(reader, words, 1, "-a", "-p -c -l");
    reader.state.status = Status::success;
    if (first == words.size()) return;
    if (words.front() != "exec") return run_words(reader, words_from(words, first), false);
    start_program(reader, words_from(words, first), Launch::as_work);
    reader.state.flow = Flow::leave_shell;
}

}  // namespace

bool change_directory(Reader& reader, const std::string& directory) {
    State& state = reader.state;
    const Path path = directory.starts_with(unknown_mark) ? Path(directory) : state.absolute(directory);
    // As the shell does, ".." takes back the last name, even that of a link.
    std::string target = is_known(path.native()) ? tidy(path.lexically_normal()) : path;
    state.status = Status::success;
    if (!is_known(target)) {
        state.status = Status::presumed;
    } else if (!is_dir(target) && (is_present(target) || !reader.will_exist(target))) {
        const bool may_be_made = !state.history.last_writer.empty();
        if (may_be_made) state.status = Status::presumed;
        if (!may_be_made &&
            reader.report_missing("missing-directory", fmt::format("the directory {} does not exist", target),
                                  directory.starts_with('~') ? "write $HOME, since ~ in quotes is only a name"
                                                             : "create it, or correct the path")) {
            note_failed_cd(reader);
            return false;
        }
        if (!reader.unset_variable.empty()) target = reader.unknown("$" + reader.unset_variable);
    }
    state.set("OLDPWD", std::exchange(state.directory, target));
    return true;
}

bool run_builtin(Reader& reader, const Strings& words) {
    State& state = reader.state;
    const std::string& name = words.front();
    if (state.is_dash && contains(only_in_bash, name)) {
        reader.fail("needs-bash", fmt::format("/bin/sh is dash here, which has no `{}`", name), use_bash_fix(reader));
        state.lacks_software = state.lacks_software || (name == "source" && reader.guards == 0);
    } else if (name == "alias" && contains(state.options, 'A') && words.size() > 1) {
        reader.lose_track("this alias can change what later commands mean");
    } else if (name == "coproc" || (name == "shopt" && contains(words, "lastpipe"))) {
        reader.lose_track(fmt::format("doctor does not follow `{}`", name == "coproc" ? name : "lastpipe"));
    } else if (name == "hash" && words.size() == 2 && !words[1].starts_with('-')) {
        const Location found = locate(reader, words[1]);
        state.status = status_for(found.unknown.empty() ? std::optional(found.path.has_value()) : std::nullopt);
    } else if (contains(without_effect, name) || name == "false") {
        if (name == "wait" || name == "jobs" || name == "kill") state.history.background = 0;
        if (name == "trap" && (contains(words, "EXIT") || contains(words, "0"))) reader.has_exit_trap = true;
        if (const Value variable = name == "wait" ? option_value(words, words.size(), {"-p"}) : Value())
            state.set(*variable, reader.unknown("$" + *variable));
        if (name == "shopt" && contains(words, "expand_aliases")) state.options += 'A';
        state.status = name == "false"                 ? Status::failure
                       : name == ":" || name == "true" ? Status::success
                                                       : Status::presumed;
    } else if (name == "test" || name == "[") {
        state.status = status_for(
            test_words(reader, {words.begin() + 1, words.end() - (name == "[" && words.size() > 1 ? 1 : 0)}));
    } else if (name == "cd" || name == "pushd" || name == "popd") {
        run_cd(reader, words);
    } else if (name == "source" || name == ".") {
        run_source(reader, words);
    } else if (name == "eval") {
        run_text(reader, join(words_from(words, 1), " "));
    } else if (name == "exit" || name == "return" || name == "break" || name == "continue") {
        leave(reader, words);
    } else if (name == "exec" || name == "builtin" || (name == "command" && (words.size() < 2 || words[1] != "-v"))) {
        run_other_command(reader, words);
    } else if (is_declaration(name)) {
        declare_variables(reader, words, {});
    } else {
        return run_variable_builtin(reader, words);
    }
    return true;
}

}  // namespace gpuenv::script
