/* The new program's half of displaced_libraries.h. It puts LD_LIBRARY_PATH back. If nothing had seen to the program's
 * libraries before it started, as under `srun --multi-prog`, it starts the program again. */
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "displaced_libraries.h"
#include "env/variables.h"
#include "process.h"
#include "say.h"

static void start_again(const char* program, char** arguments, const char* better, const char* usual) {
    const char* as_started = (const char*)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
    if (setenv(usual_path_variable, usual, 1) == 0 && setenv("LD_LIBRARY_PATH", better, 1) == 0)
        execv(is_same_file(as_started, program) ? as_started : program, arguments);
}

/* The loader has read the variable, and the program's children are not to inherit its directories. */
static bool restore_library_path(void) {
    const char* usual = secure_getenv(usual_path_variable);
    if (usual == NULL) return false;
    debug("keeping the program's own libraries ahead of the profile's, with LD_LIBRARY_PATH=%s",
          secure_getenv("LD_LIBRARY_PATH"));
    setenv("LD_LIBRARY_PATH", usual, 1);
    unsetenv(usual_path_variable);
    return true;
}

/* glibc gives a constructor the program's arguments. */
__attribute__((constructor(101))) static void keep_linked_libraries(int count, char** arguments) {
    if (!has_glibc() || count < 1 || restore_library_path()) return;
    const struct job_settings job = {.library_path = secure_getenv("LD_LIBRARY_PATH"),
                                     .profile_path = secure_getenv(profile_directories_variable)};
    if (job.library_path == NULL || job.profile_path == NULL || is_named_profile(secure_getenv(chosen_by_variable)) ||
        is_turned_off(secure_getenv(shadow_variable)) || loaded_from_any(job.profile_path) == NULL ||
        !can_start_again())
        return;

    char* program = realpath("/proc/self/exe", NULL);
    char* better = malloc(better_path_size(&job));
    if (program != NULL && better != NULL && write_better_path(better, program, &job, loaded_by_soname))
        start_again(program, arguments, better, job.library_path);
    restore_library_path();
    free(better);
    free(program);
}
