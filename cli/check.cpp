#include "base/deadline.hpp"
#include "base/message.hpp"
#include "doctor/inspection.hpp"
#include "doctor/shadow_model.hpp"
#include "health/across_nodes/layout.hpp"
#include "health_call.hpp"
#include "profile/python/job_python.hpp"

namespace gpuenv::cli {
namespace {

/// The NCCL that the first framework of the job's Python would load, by doctor's model. Empty if there is none.
std::string nccl_of_job_python(const Environment& environment) {
    const Deadline deadline(Seconds(300), Seconds(30), "cannot find the NCCL of the job's Python");
    const Path python = job_python({"python"}, environment).program;
    if (!python.has_parent_path()) return "";
    const doctor::Installed installed(python, environment);
    if (installed.python.is_unknown && parse_number(text_of(environment, "SLURM_PROCID")) < 1)
        tell(python.native() +
             " is a wrapper that cannot be followed without running it, so the default NCCL is tested");
    if (installed.main_framework() == nullptr) return "";
    ElfFiles files;
    const doctor::Inspection inspection(installed, environment, {}, files);
    for (const doctor::Import& import : inspection.imports) {
        if (import.framework == nullptr) continue;
        if (const LibraryRef nccl = import.library("libnccl.so")) return nccl->shown();
        if (is_linked_with_static_nccl(import.root) && parse_number(text_of(environment, "SLURM_PROCID")) < 1)
            tell(import.framework->title() + " has NCCL statically linked into it, so the check cannot test that copy");
    }
    return "";
}

void run_check(Invocation& invocation) {
    invocation.options.emplace("nodes", "all");
    invocation.options["report"] = "step";
    const bool is_spare = invocation.option("nodes") == "all" && health::is_spare_task(invocation.environment);
    try {
        if (!is_spare && invocation.option("level") != "passive")
            invocation.options["nccl"] = nccl_of_job_python(invocation.environment);
    } catch (const std::exception& error) {
        // A broken Python is no reason to leave the GPUs unchecked.
        tell(fmt::format("cannot find the NCCL of the job's Python, so the default is tested: {}", error.what()));
    }
    invocation.status = call_health(gpuenv_check_run, invocation);
}

}  // namespace

void add_check(CLI::App& app, Invocation& invocation) {
    CLI::App& command = add_command(app, "check", "Check this job's GPUs, CUDA and NCCL",
                                    {"srun -p gpu -G 1 gpuenv check", "gpuenv check --level deep --duration 60"});
    add_health_options(command, invocation);
    add_value_option(command, invocation, "nodes", "all|this",
                     "With \"this\", each node checks and reports by itself; the default is \"all\"");
    command.callback([&] { run_check(invocation); });
}

}  // namespace gpuenv::cli
