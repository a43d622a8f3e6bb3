#pragma once

#include "record/outside_job.hpp"
#include "record/step_memory.hpp"
#include "slurm_api.h"

namespace gpuenv::spank {

/// Has a step's part of the job's record written from outside the job, so that a hung home holds up no process of it.
///
/// It lives in slurmstepd. Slurm has no callback between a task's start and its end, so a thread waits for the task's
/// word, and then forks a writer that becomes the user. A step causes at most three of them, whatever the user does.
class Recorder {
public:
    /// In slurmstepd, as root. It must never be destroyed, since its thread may still wait when slurmstepd exits.
    Recorder(gpuenv_spank* spank, std::string site);

    /// In a task that is still root: closes what only slurmstepd may use.
    void enter_task();
    /// In the step's first task, as soon as it knows that it will have a profile. Forking the writer takes about as
    /// long as applying one.
    void expect_draft();
    /// In the step's first task, as the user. Returns the address of the step's notes, or nothing if it keeps none.
    Value begin(StepDraft draft);

    /// In slurmstepd. After the node's last task it waits for the writer, so that the record is there when srun
    /// returns.
    void note_task_exit(int wait_status);

private:
    void serve() noexcept;
    void run_writers();
    bool run_writer();
    [[noreturn]] void write_as_user(int place, int lifeline);

    std::string site_;
    Account account_;
    std::uint32_t tasks_left_;
    JobEnd end_;
    StepMemory memory_;
    Descriptor expected_, drafted_, ended_, served_;  ///< Events. Each stays set.
};

}  // namespace gpuenv::spank
