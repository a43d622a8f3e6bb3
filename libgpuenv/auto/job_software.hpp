#pragma once

#include "auto/profile_variables.hpp"
#include "doctor/profile_fit.hpp"
#include "doctor/script/batch_options.hpp"
#include "doctor/script/nvcc_call.hpp"
#include "profile/python/job_python.hpp"

namespace gpuenv {

/// One that uses a GPU, and that the job would get as it is now.
struct GpuProgram {
    std::shared_ptr<const doctor::Installed> installed;
    Environment environment;
};

/// The program by which a job's profile is chosen.
struct JobSoftware {
    JobPython python;          ///< It may also be a native program.
    Changes script_changes{};  ///< What the script does to the environment before it starts that program.
    std::shared_ptr<const doctor::Installed> installed{};  ///< Null if there is no Python.
    bool uses_gpu = false;
    bool uses_nvcc = false;           ///< Unless the script chooses a toolkit of its own for it.
    bool has_modules = false;         ///< The script loads some, and another module tree may have other builds.
    bool is_certain = true;           ///< Otherwise the script may still change it, as with `pip install`.
    bool is_undecided = false;        ///< It may start a program for another major release of CUDA in this one's place.
    bool may_go_without_gpu = false;  ///< None of its Python files shows that it uses those packages.
    bool is_idle = false;             ///< The same, or the command does not start that Python at all, as `hostname`.
    std::string gap{};                ///< Where the script could not be followed, such as "at line 7".
    std::vector<GpuProgram> gpu_programs{};  ///< The job is sure to start them, so its nodes must suit them all.
    /// If it is sure to start none, those that it may start. A node must suit one of them.
    std::vector<GpuProgram> likely_programs{};
    std::vector<script::NvccCall> nvcc_calls{};  ///< Those that the job is sure to make.
};

/// The first program that `command` starts and that can use a GPU. Without one, it is `job_python`.
/// `submission` has the options of a job that is still to be submitted, if they are not only the script's own.
JobSoftware job_software(const Strings& command, const doctor::JobContext& context,
                         const script::BatchOptions* submission = nullptr, Whereabouts where = Whereabouts::any_node);

}  // namespace gpuenv
