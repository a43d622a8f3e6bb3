/* Many scripts write `export LD_PRELOAD=libtcmalloc.so`. That would drop this library and leave a default's toolkit on
 * LD_LIBRARY_PATH, where it breaks the job's wheels. So the shell's next program gets this library after the script's.
 *
 * This may run between vfork and exec, so it takes no lock and allocates only on the stack. */
#include <alloca.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process.h"
#include "rules.h"

#define PRELOAD "LD_PRELOAD="

typedef int (*exec_function)(const char* file, char* const arguments[], char* const environment[]);
typedef int (*search_function)(const char* file, char* const arguments[]);

static exec_function real_execve;
static search_function real_execvp;
static const char* own_entry; /* This library, as LD_PRELOAD names it. */

/* Past this many bytes, the environment is left as it is. */
enum { stack_limit = 64 << 10 };

static int plain_execve(const char* file, char* const arguments[], char* const environment[]) {
    return (int)syscall(SYS_execve, file, arguments, environment);
}

static int plain_execvp(const char* file, char* const arguments[]) {
    return execvpe(file, arguments, environ);
}

/* The next definitions may be a site's own wrappers, such as those of an audit log. */
__attribute__((constructor)) static void prepare_to_exec(void) {
    real_execve = (exec_function)next_definition("execve");
    if (real_execve == NULL) real_execve = plain_execve;
    real_execvp = (search_function)next_definition("execvp");
    if (real_execvp == NULL) real_execvp = plain_execvp;
    const char* path = loaded_at((const void*)&own_entry);
    /* LD_PRELOAD takes a space for a separator. The profile has then put the directory on LD_LIBRARY_PATH. */
    own_entry = path != NULL && strchr(path, ' ') != NULL ? file_name_of(path) : path;
}

/* `start` is a name and an equals sign. */
static const char* value_in(char* const environment[], const char* start) {
    for (; environment != NULL && *environment != NULL; ++environment) {
        if (starts_with(*environment, start)) return *environment + strlen(start);
    }
    return NULL;
}

static bool has_lost_preload(char* const environment[]) {
    const char* directories = value_in(environment, "GPUENV_LIBRARY_PATH=");
    if (own_entry == NULL || directories == NULL || *directories == '\0') return false;
    const char* preload = value_in(environment, PRELOAD);
    const char* setting = value_in(environment, "GPUENV_SHADOW=");
    return (preload == NULL || strstr(preload, file_name_of(own_entry)) == NULL) &&
           (setting == NULL || strcmp(setting, "off") != 0) &&
           !is_named_profile(value_in(environment, "GPUENV_CHOSEN_BY="));
}

static int exec_with_preload(exec_function exec, const char* file, char* const arguments[], char* const environment[]) {
    const char* scripts = value_in(environment, PRELOAD);
    if (scripts == NULL) scripts = "";
    size_t count = 0;
    while (environment[count] != NULL) ++count;
    const size_t entry_size = sizeof PRELOAD + strlen(scripts) + 1 + strlen(own_entry);
    const size_t list_size = (count + 2) * sizeof *environment;
    if (entry_size + list_size > stack_limit) return exec(file, arguments, environment);

    char* entry = alloca(entry_size);
    stpcpy(stpcpy(stpcpy(stpcpy(entry, PRELOAD), scripts), *scripts == '\0' ? "" : ":"), own_entry);
    char** list = (char**)alloca(list_size);
    char** next = list;
    for (size_t i = 0; i < count; ++i) {
        if (!starts_with(environment[i], PRELOAD)) *next++ = environment[i];
    }
    *next++ = entry;
    *next = NULL;
    return exec(file, arguments, list);
}

/* Shells call this one. */
__attribute__((visibility("default"))) int execve(const char* path, char* const argv[], char* const envp[]) {
    if (real_execve == NULL) prepare_to_exec(); /* Another library's constructor may run first. */
    return has_lost_preload(envp) ? exec_with_preload(real_execve, path, argv, envp) : real_execve(path, argv, envp);
}

/* `env LD_PRELOAD=...` calls this one. */
__attribute__((visibility("default"))) int execvp(const char* file, char* const argv[]) {
    if (real_execvp == NULL) prepare_to_exec();
    return has_lost_preload(environ) ? exec_with_preload(execvpe, file, argv, environ) : real_execvp(file, argv);
}
