// What is known about a shell at one point of a script, without running it.
#pragma once

#include <set>

#include "base/files.hpp"
#include "doctor/script/syntax/syntax.hpp"
#include "env/environment.hpp"

namespace gpuenv::script {

/// Text that only the job will know, such as its id, is a number between two of these. So it can be part of any value.
inline constexpr char unknown_mark = '\x1f';

inline bool is_known(std::string_view text) {
    return !contains(text, unknown_mark);
}

struct Variable {
    Strings values{};  ///< One, unless it is an array. None if it is unset.
    bool is_exported = false;
    bool is_table = false;    ///< `declare -A`. Its entries are not followed.
    std::string made_from{};  ///< A variable that was not set when this one got its value.

    bool operator==(const Variable&) const = default;
};

struct Function {
    NodeRef body;  ///< Null for one that is modelled, such as `conda`.
    std::string file{};
    bool is_exported = false;
};

enum class Status {
    success,
    failure,
    presumed,  ///< A program has run. The script expects it to succeed, but may also ask whether it did.
    unknown,
};

enum class Flow { onward, next_round, leave_loop, leave_function, leave_shell };

/// The part that also outlasts a subshell.
struct History {
    std::string last_writer;     ///< Where a command may have made others. Empty if none has.
    std::string last_installer;  ///< Where one may have installed packages.
    std::string last_builder;    ///< Where one may have compiled programs.

    bool has_only_copied = true;  ///< So nothing is new but at `Reader::copy_targets`.
    int background = 0;           ///< The line of the last program, if nothing has waited for it yet.
    bool has_removed = false;
    bool has_changed_modes = false;
    bool may_have_new_framework = false;   ///< An installer may have replaced the GPU packages.
    std::set<std::size_t> certain;         ///< The events that happen on every way to here.
    std::set<std::size_t> certain_builds;  ///< The same for the calls of nvcc.
    std::set<std::size_t> certain_runs;    ///< Those of them whose program has been started.
};

struct State {
    std::map<std::string, Variable, std::less<>> variables;
    std::map<std::string, Function, std::less<>> functions;
    /// For each function that is running, the variables that its own ones hide.
    std::vector<std::map<std::string, Variable>> hidden_variables;
    std::string name;                  ///< $0
    std::optional<Strings> arguments;  ///< Nothing if they are not known.
    std::string directory;
    Strings directory_stack;
    std::optional<std::string> input;   ///< Nothing if it is not known.
    std::optional<std::string> output;  ///< Nothing unless the script itself will read it.
    Status status = Status::success;
    Flow flow = Flow::onward;
    int loops_to_leave = 0;
    std::string options;  ///< The letters of `set`.
    bool is_dash = false;
    bool is_in_doubt = false;     ///< Something was not followed that may have changed any of this.
    bool lacks_software = false;  ///< A module or an environment has failed, and more failures would follow.
    bool has_failed_cd = false;   ///< The same for each file that would have been in that directory.
    History history;

    /// Unset if it is.
    [[nodiscard]] Value value(std::string_view variable) const;
    [[nodiscard]] std::string text(std::string_view variable) const { return value(variable).value_or(""); }
    void set(const std::string& variable, const std::string& value);
    void set_exported(const std::string& variable, const Value& value);
    /// What a program gets. It may have unknown parts.
    [[nodiscard]] Environment exported() const;
    /// From the working directory. ".." stays where it may cross a link.
    [[nodiscard]] Path absolute(const std::string& path) const;
    void print(std::string_view text);
};

/// What holds whichever of the two ways the script has taken. `unknown` stands for each value in which they differ.
State merged(State one, const State& other, const std::string& unknown);

/// Without the variables that are not known, and the entries of search paths that are not.
Environment known_part(Environment environment);

}  // namespace gpuenv::script
