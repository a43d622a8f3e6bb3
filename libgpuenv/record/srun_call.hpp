#pragma once

#include "launch/submission.hpp"

namespace gpuenv {

struct SrunNote {
    bool starts_job = false;  ///< If not, the step joins a job from outside.
    Strings output;           ///< As Slurm's file name patterns.
};

std::optional<SrunNote> read_srun_note(const Environment& job);

/// What srun changes in its own environment, after `patch_for_submission`. A step that joins a job gets the profile in
/// that job's record. `options` is the command line up to the command, since SPANK shows a plugin none of Slurm's.
Patch patch_for_srun(const Strings& options, const Submission& submission);

/// A step with another profile does not carry its job's project. If srun names that file again from inside such a step,
/// this change brings the settings back from the job's record, so that it gets them as they were submitted.
Patch project_from_record(const Submission& submission);

/// The files that this process's standard output and standard error go to, as Slurm's file name patterns.
Strings own_output_files();

}  // namespace gpuenv
