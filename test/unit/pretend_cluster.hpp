#pragma once

#include "base/json.hpp"
#include "config/config_files.hpp"
#include "launch/step_launch.hpp"
#include "launch/submission.hpp"
#include "launch/which_profile.hpp"
#include "support.hpp"

namespace gpuenv {

/// A call of srun or sbatch.
struct PretendCall {
    Value option{};
    std::string partition = "plain";
    Environment variables{};
};

struct PretendTask {
    Environment environment{};  ///< Empty if it was refused.
    std::string said{};
    std::string refusal{};
    bool was_submitted = false;  ///< If so, a refusal is the node's.

    /// A variable's value, or "none" if the task runs without it.
    [[nodiscard]] std::string operator[](std::string_view name) const {
        return refusal.empty() ? lookup(environment, name).value_or("none") : "refused: " + refusal;
    }
};

/// The plugin's decisions at submission and on the node, with nothing between them but the environment. What Slurm
/// itself does to an option or a variable is for test/slurm.
class PretendCluster : public Scratch {
public:
    static constexpr const char* usual_path = "/usr/bin:/bin";

    /// Each of `marked` is one more profile, which sets MARK to its name and puts a directory of that name on PATH.
    void configure(const std::string& text, const Strings& marked = {}) const {
        Json config = Json::parse(text);
        for (const std::string& name : marked) {
            Json& env = config["profiles"][name]["env"];
            env["set"]["MARK"] = name;
            env["prepend"]["PATH"] = "/opt/" + name;
        }
        write(config_file(), json_text(config));
    }

    [[nodiscard]] Path config_file() const { return path / "etc/gpuenv.json"; }

    /// The first task of a new job. With another job's environment as its variables, that job submits it.
    PretendTask job(PretendCall call) {
        call.variables.insert({{"PATH", usual_path}, {"HOME", path}, {"USER", "someone"}});
        return launch(call, std::to_string(++last_job_), true);
    }

    /// A plain `srun` in that task.
    [[nodiscard]] PretendTask step_in(const PretendTask& task) const {
        const Environment& job = task.environment;
        return launch({{}, text_of(job, "SLURM_JOB_PARTITION"), job}, text_of(job, "SLURM_JOB_ID"), false);
    }

private:
    [[nodiscard]] Environment submitted(const PretendCall& call, bool starts_job) const {
        Submission submission{.config_file = config_file(),
                              .read_config = [&](Seconds) { return load_config(config_file()); },
                              .option = call.option,
                              .environment = call.variables,
                              .starts_job = starts_job};
        freeze_project(submission);
        if (const Value name = name_given(submission.option, submission.environment)) checked_name(*name, submission);
        return patched(submission.environment, patch_for_submission(submission));
    }

    [[nodiscard]] PretendTask launch(const PretendCall& call, const std::string& id, bool starts_job) const {
        PretendTask task;
        task.refusal = error_of([&] {
            const Environment job =
                patched(submitted(call, starts_job),
                        {{"SLURM_JOB_ID", id}, {"SLURM_JOB_PARTITION", call.partition}, {"SLURMD_NODENAME", "n1"}});
            task.was_submitted = true;
            const StepActivation step = activate_step({.config_file = config_file(),
                                                       .option = call.option,
                                                       .job = job,
                                                       .partition = call.partition,
                                                       .is_from_outside = starts_job});
            task.environment = patched(job, step.activation.patch);
            task.said = join(lines_to_tell(step.activation.notices, job), "\n");
        });
        return task;
    }

    int last_job_ = 0;
};

}  // namespace gpuenv
