#include "displaced_libraries.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Past these, the rest is left to the loader. Real programs stay far below them. */
enum { own_directories_size = 2048, needs_size = 32 << 10, needs_depth = 16 };

struct needs_walk {
    const struct job_settings* job;
    const char* (*loaded)(const char* soname);
    /* Two lists, with a colon after each entry. */
    char own_directories[own_directories_size];
    char needs[needs_size];
    char loaders_copy[PATH_MAX];
    char resolved[2][PATH_MAX];
    char paths[needs_depth][PATH_MAX]; /* The program, and the libraries that lead from it to the current one. */
};

/* False if the list has it already, or is full. */
static bool add_entry(char* list, size_t size, const char* entry) {
    const size_t length = strlen(list);
    if (has_entry(list, entry) || length + strlen(entry) + sizeof ":" > size) return false;
    stpcpy(stpcpy(list + length, entry), ":");
    return true;
}

static bool is_loaders_copy(struct needs_walk* walk, const char* own) {
    return realpath(own, walk->resolved[0]) != NULL && realpath(walk->loaders_copy, walk->resolved[1]) != NULL &&
           strcmp(walk->resolved[0], walk->resolved[1]) == 0;
}

static void note_if_displaced(struct needs_walk* walk, const char* name, const struct requester* library, char* own) {
    if (!look_for_own_copy(walk->loaders_copy, name, library, walk->job->library_path, NULL) ||
        !is_in_listed_directory(walk->loaders_copy, walk->job->profile_path) || is_loaders_copy(walk, own))
        return;
    char* slash = strrchr(own, '/');
    *slash = '\0';
    add_entry(walk->own_directories, own_directories_size, own);
    *slash = '/';
}

static void walk_needs(struct needs_walk* walk, const char* path, const struct requester* parent, int depth) {
    struct elf_image image;
    if (depth == needs_depth || !elf_open(&image, path)) return;
    const struct requester library = {path, &image, parent};
    char* own = walk->paths[depth];
    size_t position = 0;
    for (const char* name = NULL; (name = elf_next_string(&image, DT_NEEDED, &position)) != NULL;) {
        if (!add_entry(walk->needs, needs_size, name)) continue;
        const char* next = own;
        if (strchr(name, '/') != NULL) {
            next = name;
        } else if (look_for_own_copy(own, name, &library, walk->job->library_path, walk->job->profile_path)) {
            note_if_displaced(walk, name, &library, own);
        } else {
            next = walk->loaded == NULL ? NULL : walk->loaded(name);
        }
        if (next != NULL) walk_needs(walk, next, &library, depth + 1);
    }
    elf_close(&image);
}

/* A script's first line names the program that is really started. */
static const char* interpreter_or(const char* program, char line[PATH_MAX]) {
    const int file = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const ssize_t size = file < 0 ? 0 : pread(file, line, 256, 0);
    if (file >= 0) close(file);
    line[size > 0 ? size : 0] = '\0';
    if (!starts_with(line, "#!")) return program;
    char* interpreter = line + 2 + strspn(line + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    return interpreter;
}

size_t better_path_size(const struct job_settings* job) {
    return strlen(job->library_path) + sizeof ":" + own_directories_size + strlen(job->profile_path);
}

bool write_better_path(char* better, const char* program, const struct job_settings* job,
                       const char* (*loaded)(const char* soname)) {
    struct needs_walk* walk = mmap(NULL, sizeof *walk, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (walk == MAP_FAILED) return false;
    walk->job = job;
    walk->loaded = loaded;
    /* $ORIGIN is where the links end. */
    if (realpath(interpreter_or(program, walk->loaders_copy), walk->paths[0]) != NULL)
        walk_needs(walk, walk->paths[0], NULL, 1);
    const bool is_displaced = *walk->own_directories != '\0';
    if (is_displaced) {
        char* end = copy_entries(better, job->library_path, job->profile_path);
        stpcpy(stpcpy(end, walk->own_directories), job->profile_path);
    }
    munmap(walk, sizeof *walk);
    return is_displaced;
}
