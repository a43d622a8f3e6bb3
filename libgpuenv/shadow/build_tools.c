/* Compilers and linkers also put a variable ahead of what a build asks for. Under a profile that nobody named, this
 * changes the variable in the tool's own process, before the tool reads it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "displaced_libraries.h"
#include "env/variables.h"
#include "process.h"

/* CPATH comes before -isystem, which is how CMake names the toolkit that a build has chosen. So the profile's
 * directories move to the variables that come after it. */
static void put_headers_last(void) {
    const char* usual = secure_getenv("CPATH");
    const char* profiles = secure_getenv(header_directories_variable);
    char* own = usual == NULL || profiles == NULL ? NULL : calloc(2, strlen(usual) + 2);
    if (own == NULL) return;
    char* moved = own + strlen(usual) + 2;
    char* own_end = copy_entries(own, usual, profiles);
    char* moved_end = copy_entries(moved, usual, own);
    if (moved_end != moved) {
        /* An empty entry would mean the working directory. */
        moved_end[-1] = '\0';
        if (own_end != own) own_end[-1] = '\0';
        setenv("CPATH", own, 1);
        const char* const names[] = {"C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"};
        for (size_t i = 0; i < sizeof names / sizeof *names; ++i) {
            const char* before = secure_getenv(names[i]);
            char* both = NULL;
            const bool is_set = before != NULL && *before != '\0';
            if (asprintf(&both, "%s%s%s", is_set ? before : "", is_set ? ":" : "", moved) < 0) continue;
            setenv(names[i], both, 1);
            free(both);
        }
    }
    free(own);
}

/* The first libNAME.so in a directory that -L gives. */
static bool find_by_option(char found[PATH_MAX], const char* name, char** arguments) {
    for (; *arguments != NULL; ++arguments) {
        if (!starts_with(*arguments, "-L")) continue;
        const char* directory = (*arguments)[2] == '\0' && arguments[1] != NULL ? arguments[1] : *arguments + 2;
        if (snprintf(found, PATH_MAX, "%s/lib%s.so", directory, name) > 0 && access(found, R_OK) == 0) return true;
    }
    return false;
}

/* GNU ld looks for what a library needs on LD_LIBRARY_PATH before that library's RUNPATH, as the loader does. */
static void keep_needs_of_libraries(char** arguments) {
    for (char** word = arguments + 1; *word != NULL; ++word) {
        const struct job_settings job = {.library_path = secure_getenv("LD_LIBRARY_PATH"),
                                         .profile_path = secure_getenv(profile_directories_variable)};
        if (job.library_path == NULL || job.profile_path == NULL) return;
        char found[PATH_MAX];
        const bool is_found = starts_with(*word, "-l") && find_by_option(found, *word + 2, arguments);
        if (!is_found && (**word == '-' || strstr(file_name_of(*word), ".so") == NULL)) continue;
        char* better = malloc(better_path_size(&job));
        if (better != NULL && write_better_path(better, is_found ? found : *word, &job, NULL))
            setenv("LD_LIBRARY_PATH", better, 1);
        free(better);
    }
}

/* glibc gives a constructor the program's arguments. */
__attribute__((constructor)) static void give_way_to_build(int count, char** arguments) {
    if (!has_glibc() || count < 1) return;
    const char* name = file_name_of(arguments[0]);
    const char* dash = strrchr(name, '-'); /* As in x86_64-conda-linux-gnu-ld. */
    const bool is_linker = has_entry("ld:ld.bfd", dash == NULL ? name : dash + 1);
    const bool is_compiler = has_entry("cc1:cc1plus", name) || starts_with(name, "clang");
    if ((!is_linker && !is_compiler) || is_named_profile(secure_getenv(chosen_by_variable)) ||
        is_turned_off(secure_getenv(shadow_variable)))
        return;
    if (is_linker) keep_needs_of_libraries(arguments);
    if (is_compiler) put_headers_last();
}
