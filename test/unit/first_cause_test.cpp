// Which of a log's errors gets the blame.
#include "explain/explanation.hpp"
#include "support.hpp"

using namespace gpuenv;

namespace {

// Their names are too plain for all the unit tests to share.
namespace logs {

const std::string gpu_full = "torch.OutOfMemoryError: CUDA out of memory.";
const std::string key_error = "KeyError: 'label'";
const std::string watchdog =
    "[rank0]:[E1 ProcessGroupNCCL.cpp:616] [Rank 0] Watchdog caught collective operation timeout: WorkNCCL()";
const std::string peer_reset = "[rank1]: RuntimeError: Connection reset by peer";
const std::string ib_retries =
    "n1:5:6 [0] net_ib.cc:1 NCCL WARN NET/IB : Got completion from peer n2<1> with error 12, opcode 0";
const std::string task_exit = "srun: error: n2: task 1: Exited with exit code 1";
const std::string out_of_time =
    "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2025-01-01T00:00:00 DUE TO TIME LIMIT ***";
const std::string preempted =
    "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2025-01-01T00:00:00 DUE TO PREEMPTION ***";
const std::string oom_kill =
    "slurmstepd: error: Detected 1 oom_kill event in StepId=1.0. Some of the step tasks have been OOM Killed.";
const std::string lmod_error =
    R"(Lmod has detected the following error: The following module(s) are unknown: "cuda/99")";
const std::string on_cpu =
    "WARNING:jax: An NVIDIA GPU may be present, but a CUDA-enabled jaxlib is not installed. Falling back to cpu.";
const std::string over_tcp = "n1:5:6 [0] NCCL INFO Using network Socket";
const std::string n2_over_tcp = "n2:5:6 [0] NCCL INFO Using network Socket";
const std::string training = [] {
    Strings lines;
    for (int step = 1; step <= 12; ++step) lines.push_back(fmt::format("step {0}00 loss 0.{0}", step));
    return join(lines, "\n");
}();

std::string plugin_lacks(const char* library) {
    return fmt::format(
        "n1:5:6 [0] NCCL INFO NET/Plugin : Plugin load (libnccl-net.so) returned 2 : {}: cannot open shared object "
        "file",
        library);
}

std::string package_frame(const char* function) {
    return fmt::format(R"(  File "/v/lib/python3.11/site-packages/p/a.py", line 3, in {})", function);
}

/// A traceback that starts in `function`. Only one that starts in "<module>" is sure to have ended its process.
std::string raised(const std::string& exception, const char* function = "<module>", const char* source = "run()") {
    return fmt::format("Traceback (most recent call last):\n  File \"/p/a.py\", line 3, in {}\n    {}\n{}", function,
                       source, exception);
}

std::string cancelled(int job) {
    return fmt::format("slurmstepd: error: *** JOB {} ON n1 CANCELLED AT 2025-01-01T00:00:00 ***", job);
}

std::string footer(const char* state) {
    return fmt::format("JOB STATISTICS\nJob ID: 1\nState: {}\nNodes: 1", state);
}

const std::string greeting = "Loading the data set from /data/run1";
const std::string results = join(Strings(70, "a result"), "\n");
const std::string bars = join(Strings(6, "Map:  50%|#####     | 5/10 [00:05<00:05, 1.0 examples/s]"), "\r");
const std::string no_library = "libfoo.so.1: cannot open shared object file: No such file or directory";
const std::string no_driver = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.";
const std::string no_cuda = "E cuda_driver.cc:271] failed call to cuInit: UNKNOWN ERROR (303)";

std::string xid_line(const char* number) {
    return fmt::format("NVRM: Xid (PCI:0000:3b:00): {}, pid=1, name=python, Ch 00000008", number);
}

struct Case {
    const char* what;
    Strings lines;
    const char* cause;  ///< Empty if there is none.
};

const std::vector<Case> cases{
    {"victims come before the cause",
     {watchdog, peer_reset, ib_retries, "[rank5]: " + key_error, task_exit},
     "python-exception"},
    {"victims alone", {watchdog, peer_reset, task_exit}, "waited-for-peer"},
    {"the network, if nobody died first", {ib_retries, watchdog, task_exit}, "network-transfer"},
    {"not the network after a crash", {"srun: error: n2: task 1: Segmentation fault", ib_retries}, "crashed"},
    {"Slurm reports its kill last", {peer_reset, "srun: error: n2: task 1: Killed", oom_kill}, "host-memory"},
    {"the first of two causes", {gpu_full, key_error}, "gpu-memory"},
    {"a rank died and the rest hung", {key_error, out_of_time}, "python-exception"},
    {"a hang is not cured by more time", {watchdog, out_of_time}, "waited-for-peer"},
    {"what follows the time limit is a reaction", {training, out_of_time, key_error, peer_reset}, "time-limit"},
    {"an error that the job outlived", {gpu_full, training, out_of_time}, "time-limit"},
    {"an error that the job outlived, and then a hang", {gpu_full, training, watchdog}, "waited-for-peer"},
    {"an error that the job outlived to its end", {gpu_full, training, "Training finished."}, ""},
    {"buffered output is no proof of success", {gpu_full, training}, "gpu-memory"},
    {"other ranks go on for a while", {"3: " + gpu_full, training, ib_retries, watchdog}, "gpu-memory"},
    {"an uncaught exception is never outlived", {"[rank5]: " + key_error, training, out_of_time}, "python-exception"},
    {"a script's last echo is no proof of success", {gpu_full, "Job finished."}, "gpu-memory"},
    {"a requeued job", {peer_reset, preempted, training, gpu_full}, "gpu-memory"},
    {"a module, and then its absence",
     {lmod_error, training, "ImportError: libcudart.so.12: cannot open shared object file"},
     "module-error"},
    {"a module that was not needed", {lmod_error, gpu_full}, "gpu-memory"},
    {"a caught exception",
     {key_error, "During handling of the above exception, another exception occurred:", gpu_full},
     "gpu-memory"},
    {"an ignored exception",
     {"Exception ignored in: <function f>", "Traceback (most recent call last):", key_error},
     ""},
    {"another rank's ignored exception",
     {"0: Exception ignored in: <f>", "3: " + gpu_full, "0: " + key_error},
     "gpu-memory"},
    {"another rank's caught exception",
     {"3: " + key_error, "0: During handling of the above exception"},
     "python-exception"},
    {"a long line is no progress", {gpu_full, std::string(3'000'000, 'x'), watchdog}, "gpu-memory"},
    {"nor is a carriage return", {gpu_full, join(Strings(260, "x\r\n"), ""), watchdog}, "gpu-memory"},
    {"a message on the next line",
     {"AssertionError: ", "The NVIDIA driver on your system is too old"},
     "driver-too-old"},
    {"source code in a traceback",
     {"    except KeyError:", R"(    if "out of memory" in str(e):)", R"(    raise ValueError("x"))"},
     ""},
    {"a package that fails to import", {package_frame("<module>"), "TypeError: bad"}, "package-mismatch"},
    {"a package that is called wrongly", {package_frame("forward"), "TypeError: bad"}, "python-exception"},
    {"an exception about the GPU is not the program's", {"ValueError: something about the GPU"}, "unknown-error"},
    {"a warning", {"WARNING: CUDA out of memory, trying a smaller batch"}, ""},
    {"a measurement", {"test error: 0.12", "Relative Error: -1e-5"}, ""},
    {"a shell's trace", {"+ grep 'DUE TO TIME LIMIT' old.log"}, ""},
    {"a sample of the data", {"Sample 4: {'title': 'RuntimeError: CUDA out of memory'}"}, ""},
    {"a test's name", {"test_map[CUDA_ERROR_ECC_UNCORRECTABLE] PASSED"}, ""},
    {"a figure with a class's name", {"MeanSquaredError: 0.0021"}, ""},
    {"the source line under a frame",
     {R"(  File "a.py", line 1)", R"(    if e == "CUDA out of memory":)", key_error},
     "python-exception"},
    {"an optional package",
     {"ModuleNotFoundError: No module named 'x'", "During handling of the above exception", gpu_full},
     "gpu-memory"},
    {"a name in the project's own module",
     {"ImportError: cannot import name 'A' from 'm' (/p/m.py)"},
     "python-exception"},
    {"a name in an installed module",
     {"ImportError: cannot import name 'A' from 'm' (/v/site-packages/m.py)"},
     "python-package"},
    {"the project's own kernel",
     {R"(/p/k.cu(4): error: identifier "x" is undefined)", "ninja: build stopped"},
     "compile-error"},
    {"a requeued job that fails at once", {preempted, "Resuming from last.pt", key_error}, "python-exception"},
    {"a missing command, and much later a mistake", {"x: command not found", "epoch 1", key_error}, "python-exception"},
    {"the CPU, and then the time limit", {on_cpu, training, out_of_time}, "cpu-fallback"},
    {"the CPU, and then a mistake", {on_cpu, training, key_error}, "python-exception"},
    {"one framework on the CPU and one on the GPU", {on_cpu, "GPU available: True (cuda), used: True"}, ""},
    {"TCP within one node", {over_tcp, over_tcp}, ""},
    {"TCP between nodes", {plugin_lacks("libnccl-net.so"), over_tcp, n2_over_tcp}, "tcp-fallback"},
    {"TCP for a broken plugin", {plugin_lacks("libhwloc.so.5"), over_tcp, n2_over_tcp}, "fast-network-unusable"},
    {"a program's Xid", {xid_line("31"), task_exit}, "kernel-fault"},
    {"a card's Xid", {"CUDA error: an illegal memory access was encountered", xid_line("79")}, "gpu-lost"},

    // Early noise.
    {"a module, and then a mistake", {lmod_error, raised(key_error)}, "python-exception"},
    {"a module, and then results", {lmod_error, "accuracy 0.9"}, ""},
    {"a module, and then only its advice",
     {lmod_error, "Also make sure that all modulefiles written in TCL start with", "#%Module"},
     "module-error"},
    {"a module, and then a failure", {lmod_error, footer("FAILED (exit code 1)")}, "module-error"},
    {"a module, and then the time limit", {lmod_error, out_of_time}, "time-limit"},
    {"no conda, and then no package",
     {"line 2: conda: command not found", raised("ModuleNotFoundError: No module named 'x'")},
     "activation-failed"},
    {"another command, and then no package",
     {"line 2: tree: command not found", raised("ModuleNotFoundError: No module named 'x'")},
     "python-package"},
    {"a library, and then work", {no_library, training}, ""},
    {"a library, and then a mistake", {no_library, raised(key_error)}, "python-exception"},
    {"a library, and then its program's missing output",
     {no_library, raised("FileNotFoundError: out.h5")},
     "missing-library"},
    {"a job that wants no GPU", {no_cuda, "CUDA is not available, using CPU", training, "Done"}, ""},
    {"no GPU, and then a mistake about GPUs",
     {no_cuda, raised("IndexError: list index out of range", "<module>", "gpus[0]")},
     "cpu-fallback"},
    {"no GPU, and then another mistake", {no_cuda, raised(key_error)}, "python-exception"},
    {"nvidia-smi fails, and the job needs no GPU", {no_driver, "accuracy 0.9"}, ""},
    {"nvidia-smi fails, and then a mistake", {no_driver, raised(key_error)}, "python-exception"},
    {"nvidia-smi fails, and then CUDA", {no_driver, raised("RuntimeError: No CUDA GPUs are available")}, "gpu-driver"},
    {"a lost backslash, after the error that it caused",
     {"a.py: error: the following arguments are required: --lr", "line 4: --lr: command not found"},
     "broken-line"},
    {"an alarming word long before the end", {"ERROR: no font", results}, ""},
    {"a retry, and then work", {"Connection refused", training}, ""},

    // Exceptions.
    {"a crash, buffered output and the script's last echo", {raised(key_error), training, "Done"}, "python-exception"},
    {"a caught exception, and then work", {raised(key_error, "plot"), training, cancelled(1)}, "cancelled"},
    {"a crash, and the next command's bars", {raised(key_error), bars, out_of_time}, "time-limit"},
    {"two commands fail, each in its own way",
     {raised("ModuleNotFoundError: No module named 'x'"), raised(key_error)},
     "python-exception"},
    {"an exception that may have any cause", {raised("TimeoutError: no answer"), task_exit}, "unknown-exception"},
    {"an exception that asks for a package", {raised("ValueError: run `pip install sentencepiece`")}, "python-package"},
    {"an exception that misses the GPU", {raised("AssertionError: CUDA is not available")}, "no-gpu-seen"},
    {"a flood of victims hides no cause", {join(Strings(300, peer_reset), "\n"), gpu_full}, "gpu-memory"},
    {"an interrupt", {raised("KeyboardInterrupt")}, "cancelled"},
    {"an exception after a cancellation", {cancelled(1), raised("RuntimeError: stopped")}, "cancelled"},
    {"an error in the program's own words",
     {"Pipeline failed with error: no column", "Results saved", "Done"},
     "caught-error"},
    {"a figure that is called an error", {"Error rate 0.1", "Mean Error in metres 3"}, ""},
    {"the script reports a status", {"Training ended with exit code 2"}, "failed"},
    {"the script reports a good status", {"Training ended with exit code 0"}, ""},

    // Footers, and several runs.
    {"seff's state", {training, footer("OUT_OF_MEMORY (exit code 0)")}, "host-memory"},
    {"scontrol's state", {training, "   JobState=TIMEOUT Reason=TimeLimit"}, "time-limit"},
    {"sacct's state",
     {"17 train TIMEOUT 0:0", "17.batch batch CANCELLED 0:15", "17.extern extern COMPLETED 0:0"},
     "time-limit"},
    {"a footer that was written too early", {training, footer("RUNNING")}, ""},
    {"a state that hides a crash", {raised(key_error), footer("COMPLETED (exit code 0)")}, "python-exception"},
    {"a setting with a state's name", {"NCCL_TIMEOUT=30", "TIMEOUT 30"}, ""},
    {"another job in the same file", {gpu_full, out_of_time, cancelled(2)}, "cancelled"},
    {"another run after a footer", {greeting, gpu_full, footer("FAILED"), greeting}, ""},
    {"another run that works", {greeting, raised(key_error), greeting, training}, ""},
    {"another run that fails", {greeting, gpu_full, task_exit, greeting, raised(key_error)}, "python-exception"},
    {"the opening again, and no more", {greeting, raised(key_error), greeting}, "python-exception"},
    {"a late rank's opening", {greeting, "[rank1]: " + key_error, greeting, out_of_time}, "python-exception"},
};

}  // namespace logs
}  // namespace

TEST_CASE("the first cause in a log is its only error, and gives the exit status") {
    const Scratch directory;
    const Path config = directory.write("gpuenv.json", "{}");
    for (const auto& [what, lines, cause] : logs::cases) {
        INFO(what);
        const auto [report, status] = explain::explain_failure(directory.write("log", join(lines, "\n")), config, {});
        Strings errors;
        for (const Json& finding : report.at("findings")) {
            if (finding.at("severity") == "error") errors.push_back(finding.at("id"));
        }
        CHECK(errors == words(cause));
        const Json& blame = report.at("blame");
        CHECK(status == (blame == "none" ? Exit::fine : blame == "unknown" ? Exit::unchecked : Exit::problem));
    }
}
