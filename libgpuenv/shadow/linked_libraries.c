/* LD_LIBRARY_PATH comes before a program's RUNPATH. So a default's toolkit would displace the CUDA libraries that the
 * program was linked with, before any of this library runs. Such a program is started again, with its own ahead. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "process.h"
#include "rules.h"
#include "say.h"

/* Holds the job's LD_LIBRARY_PATH across the new start. */
#define USUAL_PATH "GPUENV_USUAL_LIBRARY_PATH"

enum { linked_limit = 1024 };

struct linked_walk {
    const char* profile_path;
    FILE* own_directories; /* A list with colons. */
    char* seen[linked_limit];
    size_t count;
};

static bool is_first_need(struct linked_walk* walk, const char* name) {
    for (size_t i = 0; i < walk->count; ++i) {
        if (strcmp(walk->seen[i], name) == 0) return false;
    }
    char* copy = walk->count < linked_limit ? strdup(name) : NULL;
    if (copy != NULL) walk->seen[walk->count++] = copy;
    return copy != NULL;
}

static void find_displaced(struct linked_walk* walk, const char* path, const struct requester* parent) {
    struct elf_image image;
    if (!elf_open(&image, path)) return;
    const struct requester library = {path, &image, parent};
    size_t position = 0;
    for (const char* name = NULL; (name = elf_next_string(&image, DT_NEEDED, &position)) != NULL;) {
        const char* loaded = is_first_need(walk, name) ? loaded_by_soname(name) : NULL;
        if (loaded == NULL) continue;
        char* own =
            is_in_listed_directory(loaded, walk->profile_path) ? find_own_copy(name, &library, NULL, NULL) : NULL;
        if (own != NULL && !is_same_file(own, loaded)) {
            debug("keeping %s for %s, ahead of the profile's copy", own, path);
            (void)fprintf(walk->own_directories, "%.*s:", (int)(file_name_of(own) - own - 1), own);
        }
        find_displaced(walk, own != NULL ? own : loaded, &library);
        free(own);
    }
    elf_close(&image);
}

/* The job's own entries, the directories of the displaced libraries, and the profile's entries. NULL if nothing is
 * displaced. */
static char* better_library_path(const char* program, const char* library_path, const char* profile_path) {
    char* text = NULL;
    size_t size = 0;
    struct linked_walk walk = {.profile_path = profile_path, .own_directories = open_memstream(&text, &size)};
    if (walk.own_directories == NULL) return NULL;
    write_entries(walk.own_directories, library_path, profile_path);
    const long start = ftell(walk.own_directories);
    find_displaced(&walk, program, NULL);
    const bool is_displaced = ftell(walk.own_directories) > start;
    (void)fputs(profile_path, walk.own_directories);
    for (size_t i = 0; i < walk.count; ++i) free(walk.seen[i]);
    if (fclose(walk.own_directories) == 0 && is_displaced) return text;
    free(text);
    return NULL;
}

static void start_again(const char* program, char** arguments, const char* better, const char* usual) {
    const char* as_started = (const char*)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
    if (setenv(USUAL_PATH, usual, 1) == 0 && setenv("LD_LIBRARY_PATH", better, 1) == 0)
        execv(is_same_file(as_started, program) ? as_started : program, arguments);
}

/* The loader has read the variable, and the program's children are not to inherit its directories. */
static bool restore_library_path(void) {
    const char* usual = secure_getenv(USUAL_PATH);
    if (usual == NULL) return false;
    setenv("LD_LIBRARY_PATH", usual, 1);
    unsetenv(USUAL_PATH);
    return true;
}

/* glibc gives a constructor the program's arguments. */
__attribute__((constructor)) static void keep_linked_libraries(int count, char** arguments) {
    if (!has_glibc() || count < 1 || restore_library_path()) return;
    const char* library_path = secure_getenv("LD_LIBRARY_PATH");
    const char* profile_path = secure_getenv("GPUENV_LIBRARY_PATH");
    const char* setting = secure_getenv("GPUENV_SHADOW");
    if (library_path == NULL || profile_path == NULL || is_named_profile(secure_getenv("GPUENV_CHOSEN_BY")) ||
        (setting != NULL && strcmp(setting, "off") == 0) || loaded_from_any(profile_path) == NULL || !can_start_again())
        return;

    char* program = realpath("/proc/self/exe", NULL);
    char* better = program == NULL ? NULL : better_library_path(program, library_path, profile_path);
    if (better != NULL) start_again(program, arguments, better, library_path);
    restore_library_path();
    free(better);
    free(program);
}
