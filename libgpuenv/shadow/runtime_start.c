/* Apptainer would pass the profile's host paths into its container. So if this process is about to become Apptainer or
 * a runtime like it, it goes through the gpuenv command first, which comes back without this library. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "env/variables.h"
#include "process.h"
#include "search.h"

static bool is_runtime(const char* path) {
    return has_entry("apptainer:singularity:ch-run:shifter", file_name_of(path));
}

/* glibc gives a constructor the program's arguments. */
__attribute__((constructor(101))) static void hand_runtime_to_gpuenv(int count, char** arguments) {
    if (!has_glibc() || count < 1 || !is_runtime(arguments[0]) || secure_getenv(undo_variable) == NULL) return;
    char* command = secure_getenv(command_variable);
    char program[PATH_MAX] = "";
    /* gpuenv's own link has the runtime's name too. */
    if (command == NULL || readlink("/proc/self/exe", program, sizeof program - 1) < 0 || !is_runtime(program)) return;

    char* const own[] = {command, "runtime", program, "--"};
    enum { own_count = sizeof own / sizeof *own };
    char** call = (char**)calloc(own_count + (size_t)count + 1, sizeof *call);
    if (call == NULL) return;
    for (int i = 0; i < own_count + count; ++i) call[i] = i < own_count ? own[i] : arguments[i - own_count];
    execv(command, call);
    free((void*)call);
}
