// The script is run in thought. Where a condition is not known, both ways are taken, and what they agree on stays
// known.
#pragma once

#include <functional>

#include "doctor/script/reading.hpp"
#include "doctor/script/shell/state.hpp"
#include "profile/scripts/shell.hpp"

namespace gpuenv::script {

/// Slurm runs a copy of the script in such a directory, so $0 leads to none of the files beside the script.
inline constexpr const char* spool_directory = "/var/spool/slurmd";

/// Whose file is being read.
enum class Manner {
    script,    ///< The job's own. Its programs and its failures are reported.
    start_up,  ///< Such as ~/.bashrc. Only what it does to the shell matters.
    lenient,   ///< The same, and what cannot be followed is taken to change nothing.
};

/// The shell's state, and what has been learned about the job so far.
class Reader {
public:
    Reader(const ScriptJob& own_job, const BatchOptions& options, const Config& site);

    const ScriptJob& job;
    const BatchOptions& batch;
    const Config& config;

    State state;
    Place place;
    Manner manner = Manner::script;
    Shell module_shell;
    std::string unset_variable;  ///< One that the current command has used, and that a node may set.
    bool is_in_background = false;
    bool is_in_subshell = false;
    bool has_exit_trap = false;          ///< It may wait for what runs in the background.
    bool has_asked_for_modules = false;  ///< The script may load only those that exist.
    bool uses_nvcc = false;
    bool uses_arguments = false;
    TextMap options_for_variables;  ///< Those of Slurm's variables that need an option which the script does not have.
    int guards = 0;                 ///< How many `if` and `||` wait for the current command's status.
    Strings callers;                ///< The files and functions that are being read, the innermost last.

    /// States that have left a loop, a function or a shell early on one way, while the other way goes on.
    std::vector<State> departed;
    std::set<std::string, std::less<>> site_paths;  ///< Paths that the job had before, or that a module has given it.
    // These hold for any way through the script. A sweep has thousands, too many to copy at each condition.
    std::set<std::string> made;          ///< The files and directories that the script is known to make.
    std::set<std::string> copy_targets;  ///< How the paths start to which copies have gone.
    /// The files that compilers write, each with the number of its call if nvcc alone makes it.
    std::map<std::string, std::optional<std::size_t>> built;
    TextMap replaced;  ///< The files that a copy or a link puts in place, each with where it does so.
    std::optional<Start> unseen;

    /// Text that stands for what only the job will know. `source` is for a message, such as "$SLURM_JOB_ID".
    std::string unknown(const std::string& source);
    /// The same for the current line's output or choice.
    std::string unknown_here(const std::string& what) { return unknown(what + " in " + place.text()); }
    /// The source of the first unknown part of `text`.
    [[nodiscard]] std::string source_of(std::string_view text) const;

    /// Counts one command. False once the script has too many.
    bool take_step();
    /// Whether there is time to follow a loop round by round.
    [[nodiscard]] bool has_steps_to_spare() const;

    /// The current command would fail. That is an error, unless the script may skip it or deals with it.
    void fail(const std::string& id, const std::string& message, const std::string& fix,
              doctor::Severity severity = doctor::Severity::error);
    /// The script gives up because of the last failure that it dealt with.
    void give_up_after_failure();
    void forget_handled_failure() { handled_.reset(); }
    void not_followed(const std::string& reason, const std::string& fix = "");
    /// The same for something that may have changed the environment in any way.
    void lose_track(const std::string& reason, const std::string& fix = "");
    void add_start(Start start);
    /// Returns its number.
    std::size_t add_nvcc_call(NvccCall call);

    /// Warns if `text` comes from one of `options_for_variables`.
    void check_slurms_variable(std::string_view text);
    [[nodiscard]] bool has_started_work() const;

    /// Whether `path` exists now, or is one that the script makes.
    [[nodiscard]] bool will_exist(const Path& path) const;
    /// Whether a command so far may have made `file`.
    [[nodiscard]] bool may_have_written(const Path& file) const;
    /// Reports something that does not exist here. False if it is only unsure, because the job may still get it.
    bool report_missing(const std::string& id, const std::string& message, const std::string& fix,
                        doctor::Severity severity = doctor::Severity::error);
    /// The same for an environment, or a file that sets one up. Without it, no later program is the one that was meant.
    void miss_software(const std::string& id, const std::string& message, const std::string& fix);

    /// Runs `work`, and takes back all that it reported if it could not be followed to a program.
    bool try_to_follow(const std::function<void()>& work);
    [[nodiscard]] Reading result() const;

private:
    struct Event {
        std::optional<Start> start;
        doctor::Finding finding;
        bool is_gap = false;  ///< It tells of something that was not followed.
    };

    std::size_t add(Event event);
    void add_gap(const std::string& reason, const std::string& fix);
    void doubt_everything();
    /// Whether a way that has left the script early has done other work in the place of this event.
    [[nodiscard]] bool has_alternative(std::size_t number) const;

    std::vector<Event> events_;
    std::vector<NvccCall> nvcc_calls_;
    std::optional<std::size_t> handled_;
    Strings sources_;
    int steps_ = 0;
};

/// Gives `variable` another value until the end of the scope.
template <typename T>
class Temporarily {
public:
    Temporarily(T& variable, T value) : variable_(variable), before_(std::exchange(variable, std::move(value))) {}
    ~Temporarily() { variable_ = std::move(before_); }
    Temporarily(const Temporarily&) = delete;
    Temporarily& operator=(const Temporarily&) = delete;

private:
    T& variable_;
    T before_;
};

}  // namespace gpuenv::script
