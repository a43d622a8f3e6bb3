/* Only a bash script tells gpuenv what it chooses. So if any other has put a new compiler on PATH, or is starting the
 * module system under a default, this process goes through the gpuenv command first, and comes back. */
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "env/variables.h"
#include "process.h"
#include "search.h"

static bool leads_elsewhere(const char* path, const char* seen, const char* name) {
    char* now = find_in_directories(name, path);
    char* before = find_in_directories(name, seen);
    const bool is_same = now == before || is_same_file(now, before);
    free(now);
    free(before);
    return !is_same;
}

static bool is_module_system(const char* word) {
    return strcmp(file_name_of(word), "lmod") == 0 || strcmp(file_name_of(word), "modulecmd.tcl") == 0;
}

static bool has_unseen_choice(const char* seen, int count, char** arguments) {
    const char* path = getenv("PATH");
    const char* how = getenv(chosen_by_variable);
    const bool is_default = how != NULL && strcmp(how, "default") == 0;
    if (is_default && count > 2 && is_module_system(arguments[1])) return true;
    const char* home = getenv("CUDA_HOME");
    const size_t length = strcspn(seen, ":"); /* CUDA_HOME comes first, and then PATH. */
    if (path == NULL || seen[length] == '\0') return false;
    if (is_default && home != NULL && strchr(home, ':') == NULL &&
        (strlen(home) != length || strncmp(home, seen, length) != 0))
        return true;
    seen += length + 1;
    return strcmp(path, seen) != 0 &&
           (leads_elsewhere(path, seen, "nvcc") ||
            (is_default && (leads_elsewhere(path, seen, "gcc") || leads_elsewhere(path, seen, "python"))));
}

/* How many of the arguments the kernel has added for a script's first line. -1 if `file` is not what was started. */
static int interpreter_words(const char* file, int count, char** arguments) {
    if (is_same_file(file, "/proc/self/exe")) return 0;
    for (int i = 1; i < count; ++i) {
        if (strcmp(arguments[i], file) == 0) return access(file, X_OK) == 0 ? i : -1;
    }
    return -1;
}

/* glibc gives a constructor the program's arguments. */
__attribute__((constructor(101))) static void hand_choices_to_gpuenv(int count, char** arguments) {
    const char* seen = has_glibc() ? secure_getenv(watched_path_variable) : NULL;
    if (seen == NULL || count < 1 || getenv(unwatched_variable) != NULL || !has_unseen_choice(seen, count, arguments))
        return;
    char* command = getenv(command_variable);
    char* file = (char*)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
    if (command == NULL || file == NULL || !can_start_again() || starts_with(file, "/proc/") ||
        is_same_file(command, "/proc/self/exe"))
        return;
    const int skipped = interpreter_words(file, count, arguments);
    char* const own[] = {command, "follow", "--", file};
    enum { own_count = sizeof own / sizeof *own };
    char** call = skipped < 0 ? NULL : (char**)calloc(own_count + (size_t)count + 1, sizeof *call);
    if (call == NULL) return;
    memcpy((void*)call, (const void*)own, sizeof own);
    memcpy((void*)(call + own_count), (void*)(arguments + skipped), (size_t)(count - skipped) * sizeof *call);
    execv(command, call);
    free((void*)call);
}
