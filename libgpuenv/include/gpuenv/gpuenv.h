/* gpuenv's GPU health checks, for C and for any language that can call it. Link with -lgpuenv.
 *
 * The checks run in a child process with a deadline. They load no driver into the caller, and cannot hang or crash it.
 * A handle belongs to one thread at a time, except in gpuenv_check_cancel. Strings that come from a handle are UTF-8 or
 * ASCII, and last until it is run again or freed.
 *
 * gpuenv itself listens on a TCP port only if "nodes" is "all" and the Slurm step has several nodes. One task of the
 * step then does so, on a port from 20000 to 31999, or on one of five from $GPUENV_PORT. Leave "nodes" at "this" to
 * prevent it. NCCL listens on ports of its own while it is tested, as it does in any job. To prevent that too, use the
 * level "passive", or a config that lists "nccl" in gate.skip. */
#ifndef GPUENV_GPUENV_H
#define GPUENV_GPUENV_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpuenv_check gpuenv_check;

/* The same as the exit statuses of the gpuenv command. */
enum {
    GPUENV_FINE = 0,
    GPUENV_PROBLEM = 1,   /* A check found a fault. */
    GPUENV_BAD_USAGE = 2, /* An option or the config is wrong. */
    GPUENV_UNCHECKED = 3, /* No fault was found, but a check could not run, or gpuenv had trouble of its own. */
};

/* Such as "0.1.0". */
const char* gpuenv_version(void);

/* NULL if memory runs out. Every function takes a NULL handle, and treats it as bad usage; but
 * gpuenv_check_run_gate then returns GPUENV_FINE, so that it drains no node. */
gpuenv_check* gpuenv_check_new(void);
void gpuenv_check_free(gpuenv_check* check);

/* Returns GPUENV_FINE or GPUENV_BAD_USAGE. The options:
 *   "level"     passive, quick (the default) or deep
 *   "duration"  how many seconds deep runs for
 *   "timeout"   the most seconds that a check may go without progress
 *   "config"    a config file; by default $GPUENV_CONFIG, or else the site's
 *   "gpus"      a list such as "0,2" or "GPU-3f9a61c0": the numbers that CUDA gives this process, UUIDs, or their
 *               starts; "all" is the default; a list cannot be used across nodes, and the gate ignores it
 *   "nodes"     "all" adds an all-reduce across the step's nodes, each of which must then run the check;
 *               the run then returns the whole step's status; "this" is the default;
 *               a task that leaves its node's GPUs to another task returns GPUENV_FINE at once, with no results
 *   "report"    with "step", one task's gpuenv_check_report covers all nodes, and the other tasks' is empty;
 *               "task" is the default
 *   "nccl"      the file of the NCCL to test; by default the one that the job's Python would load, or else the
 *               profile's, or else the one that the loader finds
 *   "python"    the job's Python; by default the one that `gpuenv check` would find */
int gpuenv_check_set(gpuenv_check* check, const char* option, const char* value);

/* `show` gets a line now and then during a long check, and each notice. It is called on the thread that runs it. */
void gpuenv_check_on_message(gpuenv_check* check, void (*show)(const char* line, void* context), void* context);

/* Checks the GPUs that CUDA shows this process. It never drains a node. */
int gpuenv_check_run(gpuenv_check* check);

/* Makes gpuenv_check_run kill its processes and return GPUENV_UNCHECKED with no report, within about 0.1 s. If no run
 * is under way, it cancels the next one. Any thread or a signal handler may call it. It does not stop the gate. */
void gpuenv_check_cancel(gpuenv_check* check);

/* Does what `gpuenv gate` does in a prolog. Returns GPUENV_PROBLEM if the node should drain, else GPUENV_FINE. */
int gpuenv_check_run_gate(gpuenv_check* check);

/* The last run's results. `field` is "id", "gpu", "status", "message" or "next_step"; any other gives NULL, as does
 * an index past the end. "gpu" is empty for a check of the whole node. */
size_t gpuenv_check_count(const gpuenv_check* check);
const char* gpuenv_check_field(const gpuenv_check* check, size_t index, const char* field);

/* The last run's whole report. `format` is "json" or "text". NULL before a run, and for any other format. */
const char* gpuenv_check_report(const gpuenv_check* check, const char* format);

/* Why the last call on this handle gave GPUENV_BAD_USAGE or no report. Empty if it did not. */
const char* gpuenv_check_error(const gpuenv_check* check);

#ifdef __cplusplus
}
#endif

#endif
