// Follows a script to the programs that it would start. Nothing of the script's runs.
#pragma once

#include <set>

#include "config/config.hpp"
#include "doctor/finding.hpp"
#include "doctor/script/batch_options.hpp"
#include "doctor/script/nvcc_call.hpp"

namespace gpuenv::script {

/// Slurm's own limit, unless the admin has changed it.
inline constexpr std::size_t script_size_limit = std::size_t{4} << 20U;

/// A program that the script starts.
struct Start {
    enum class Kind {
        program,
        image,
        built_by_job,
        set_up,  ///< Such as pip. It is worth naming only if the job does nothing else.
    };

    Kind kind = Kind::program;
    Path program;  ///< For a command such as torchrun, its Python.
    Place place{};
    Environment environment{};
    Path directory{};               ///< Empty if it is not known.
    std::set<Path> inputs{Path()};  ///< The scripts that an interpreter is given. An empty one is not known.
    bool is_system_tool = false;    ///< One of the system's own commands, which matters only if it uses a GPU.
    bool is_question = false;       ///< `python -c`, which nearly always only asks something.
    std::string doubt{};      ///< Why it may start differently, or not at all. Then an error in it is not certain.
    bool may_change = false;  ///< The job may get other GPU code than doctor sees, as after `pip install torch`.
    bool hides_gpus = false;  ///< It uses no GPU, as with an empty CUDA_VISIBLE_DEVICES.

    [[nodiscard]] bool is_work() const { return kind != Kind::set_up && !is_system_tool; }
};

struct Reading {
    std::vector<Start> starts;
    std::vector<doctor::Finding> findings;
    Strings modules;  ///< Those that are loaded at its end.
    std::vector<NvccCall> nvcc_calls{};
    /// The first command that starts others unseen, such as `make`. Its program is the active environment's Python, if
    /// any.
    std::optional<Start> unseen{};
    bool uses_nvcc = false;
    bool is_whole = true;  ///< Whether everything was followed.
};

struct ScriptJob {
    Path file;
    std::string text;
    std::optional<Strings> arguments;  ///< Nothing if they are not known.
    Environment environment;           ///< As the script gets it, with its profile.
    Path directory;                    ///< Where it is submitted.
    std::string partition;
    bool is_to_be_submitted = false;  ///< Otherwise it starts as it is, as a job that is running does.
    Strings unknown_variables{};      ///< The job's node may give them other values than `environment` has.
    bool lacks_profile = false;       ///< It is still to be chosen, and may bring compilers.
};

/// What is left of the submitter's variables under the job's --export.
Environment exported_by(const BatchOptions& batch, Environment environment);

/// The value of --output or --error, with the job's name and the user's filled in.
std::string log_pattern(const ScriptJob& job, const BatchOptions& batch, std::string pattern);

/// It runs the site's module system, with the site's modulefiles.
Reading read_script(const ScriptJob& job, const BatchOptions& batch, const Config& config);

/// Whether `file` is for `read_script`: a batch script in any language, or a shell script that no package has
/// installed.
bool is_job_script(const Path& file);

/// Whether it is a shell whose scripts can be read here.
bool is_shell(const Path& program);

/// For a message: relative, if it is near `directory`.
std::string shown_name(const Path& file, const Path& directory);

/// Throws if it is too large.
std::string read_script_file(const Path& file);

}  // namespace gpuenv::script
