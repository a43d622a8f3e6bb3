#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpuenv::explain {

enum class Blame { environment, program, resources, gpu, network, unknown, none };
std::string_view blame_name(Blame blame);

/// What a line counts for. If several rules match one line, the earliest role here wins, and then the longest pattern.
enum class Role {
    harmless,    ///< It only looks alarming.
    kill,        ///< Slurm ended the job. What follows is only the job's reaction.
    lasting,     ///< The GPU cannot be used, even if that is printed as a warning and the job goes on.
    fallback,    ///< The job goes on, but slowly.
    probe,       ///< The program found no GPU, as it also would in a job that wants none.
    cause,       ///< It ends a process, and there is no doubt about the blame.
    setup,       ///< A command of the job script failed. The script goes on without it.
    likely,      ///< The usual blame for this line. A cause anywhere in the log comes first.
    stall,       ///< A process waited too long for another.
    symptom,     ///< Another process, or an earlier line, knows why.
    exception,   ///< A Python exception that names a mistake.
    unspecific,  ///< Any other Python exception. It counts as `likely`.
    ending,      ///< A launcher reports that something has died.
    mystery,     ///< A Python exception that is not plainly the program's. It counts as `symptom`.
    complaint,   ///< The program calls something an error, in words that no rule knows.
    alarm,       ///< Words such as "not found", which healthy logs have too.
};

/// Lines of a Python traceback.
struct Frames {
    std::string last;           ///< The last that names a file.
    std::string source;         ///< The code under that one.
    std::string own;            ///< The last that names a file outside Python and its installed packages.
    bool is_importing = false;  ///< An installed package is being imported, and has called none of the user's code.
};

/// A line in which a pattern has matched.
struct MatchedLine {
    std::string_view text;
    std::size_t start;
    std::size_t end;
    const Frames& frames;  ///< Empty unless a traceback leads up to this line.
    bool ends_traceback;
};

/// As a pattern, this matches the class of the exception that ends a traceback, whatever its name is.
inline constexpr std::string_view any_exception = "<exception>";

struct Rule {
    Role role = Role::harmless;
    std::string_view patterns{};  ///< One on each line, as PatternSet takes them. A final * keeps a space before it.
    bool (*applies)(const MatchedLine&) = nullptr;
    bool is_state = false;  ///< It matches the job's state in a footer.
};

/// Which slow way a job has taken.
enum class Fallback { none, cpu, tcp, reason_for_tcp };

/// Whether a node that the gate has drained would explain a problem that is not blamed on the GPU.
enum class NodeFault { no, is_worth_naming, if_only_likely, may_be_gpu };

/// How a problem bears on others, and how it can be confirmed.
struct Traits {
    bool may_end_a_hang = false;    ///< It also ends a job that was stuck or slow for another reason.
    bool is_any_failure = false;    ///< It says no more than that a process failed.
    bool is_exception = false;      ///< Its line is a Python exception, whichever rule has matched.
    bool is_any_exception = false;  ///< No rule knows more about the exception than its class.
    bool is_caught = false;         ///< The script may well end by saying that it is done.
    bool is_cancellation = false;
    bool may_follow_cancellation = false;
    bool prepares = false;  ///< Its command only prepares the software for later ones.
    bool lacks_input = false;
    bool is_reported_late = false;  ///< Its line comes only after the program that it broke has ended.
    bool names_library = false;
    Fallback fallback = Fallback::none;  ///< The one that it is.
    Fallback follows = Fallback::none;   ///< One that explains it.
    NodeFault node_fault = NodeFault::no;
    std::string_view doctors_ids{};  ///< The findings of doctor that confirm it.
};

/// One way in which jobs fail, and the lines that show it.
struct Problem {
    std::string_view id;
    Blame blame;
    std::string_view message;
    std::string_view fix;
    std::array<Rule, 4> rules;
    Traits traits{};
};

// Each is a table, in the file of that name under problems/.
std::span<const Problem> software_problems();
std::span<const Problem> gpu_software_problems();
std::span<const Problem> toolchain_problems();
std::span<const Problem> job_script_problems();
std::span<const Problem> program_problems();
std::span<const Problem> resource_problems();
std::span<const Problem> gpu_problems();
std::span<const Problem> network_problems();
std::span<const Problem> unexplained_problems();
std::span<const Problem> observed_problems();
std::span<const Problem> harmless_lines();

std::vector<const Problem*> all_problems();
const Problem& problem_called(std::string_view id);

}  // namespace gpuenv::explain
