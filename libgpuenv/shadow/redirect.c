#include "redirect.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "brought_plugin.h"
#include "env/variables.h"
#include "nccl_choice.h"
#include "nccl_compatibility.h"
#include "process.h"
#include "say.h"

/* Past these, the rest is left to the loader. Real programs stay far below them. */
enum { names_limit = 256, depth_limit = 32 };

/* One pass over what a library needs, directly or not. */
struct walk {
    struct job_settings job;
    const struct requester* program; /* Its RPATH serves every library that has no RUNPATH. NULL if it is unreadable. */
    char* seen[names_limit];
    size_t count;
    int depth;
};

static void visit(struct walk* walk, const char* path, const struct requester* parent);

static bool is_new(struct walk* walk, const char* name) {
    for (size_t i = 0; i < walk->count; ++i) {
        if (strcmp(walk->seen[i], name) == 0) return false;
    }
    char* copy = walk->count < names_limit ? strdup(name) : NULL;
    if (copy != NULL) walk->seen[walk->count++] = copy;
    return copy != NULL;
}

/* Loads `own_copy` after what it needs. If it is damaged or does not load, the real loader is left to say so. */
static const char* load_own_copy(struct walk* walk, const char* own_copy, int mode, const struct requester* requester) {
    struct elf_image image;
    if (!elf_open(&image, own_copy)) return NULL;
    elf_close(&image);
    visit(walk, own_copy, requester);
    const char* loaded = load_permanently(own_copy, mode);
    if (loaded != NULL) debug("keeping %s for %s, ahead of the profile's copy", own_copy, requester->path);
    return loaded;
}

/* Returns the library that now answers to `name`, or NULL if the loader's own search will do. */
static const char* resolve_name(struct walk* walk, const char* name, int mode, const struct requester* requester) {
    const bool shadowed = is_shadowed(&walk->job, name);
    const bool contested = is_contested(&walk->job, name);
    char* own_copy =
        find_copy_to_keep(&walk->job, name, contested, requester, shadowed ? loaded_with_in_path("-packages/") : NULL);

    const char* loaded = shadowed ? load_chosen_nccl(&walk->job, own_copy, requester) : NULL;
    if (loaded == NULL && own_copy != NULL && contested) loaded = load_own_copy(walk, own_copy, mode, requester);
    if (own_copy != NULL && !contested) visit(walk, own_copy, requester);
    free(own_copy);
    return loaded;
}

static void visit(struct walk* walk, const char* path, const struct requester* parent) {
    struct elf_image image;
    if (walk->depth == depth_limit || !elf_open(&image, path)) return;
    const struct requester library = {path, &image, parent};
    if (has_site_nccl(&walk->job) && has_static_nccl(path, &image)) {
        note_once("%s has NCCL statically linked into it, so the site's is not used", file_name_of(path));
    }
    ++walk->depth;
    size_t position = 0;
    for (const char* name = NULL; (name = elf_next_string(&image, DT_NEEDED, &position)) != NULL;) {
        if (strchr(name, '/') == NULL && is_new(walk, name) && loaded_by_soname(name) == NULL) {
            resolve_name(walk, name, RTLD_LAZY, &library);
        }
    }
    --walk->depth;
    elf_close(&image);
}

/* A bare name, which is searched for on behalf of the caller, or a path to a wheel's NCCL. */
static const char* open_for_caller(struct walk* walk, const char* file, int mode, const void* caller) {
    const char* path = loaded_at(caller);
    if ((path == NULL || *path == '\0') && walk->program != NULL) path = walk->program->path;
    struct elf_image image;
    const char* loaded = NULL;
    if (path != NULL && elf_open(&image, path)) {
        const struct requester requester = {path, &image, walk->program};
        loaded = strchr(file, '/') == NULL ? resolve_name(walk, file, mode, &requester)
                                           : load_chosen_nccl(&walk->job, file, &requester);
        elf_close(&image);
    }
    return loaded;
}

static const char* choose(struct walk* walk, const char* file, int mode, const void* caller) {
    const bool is_path = strchr(file, '/') != NULL;
    const bool shadowed = is_shadowed(&walk->job, file);
    const char* nccl_in_use = shadowed ? loaded_by_soname(NCCL_SONAME) : NULL;
    if (nccl_in_use != NULL) return reuses_loaded_nccl(&walk->job, file, nccl_in_use) ? nccl_in_use : NULL;
    if ((mode & RTLD_NOLOAD) != 0 || loaded_by_soname(file) != NULL) return NULL;

    char* path = realpath("/proc/self/exe", NULL);
    struct elf_image image;
    const struct requester program = {path, &image, NULL};
    if (path != NULL && elf_open(&image, path)) walk->program = &program;
    const char* chosen = NULL;
    if (is_path && !shadowed) {
        visit(walk, file, walk->program);
    } else {
        chosen = open_for_caller(walk, file, mode, caller);
    }
    if (walk->program != NULL) elf_close(&image);
    walk->program = NULL;
    free(path);
    return chosen;
}

const char* redirect(const char* file, int mode, const void* caller) {
    const char* brought = load_brought(file, mode, caller);
    if (brought != NULL) return brought;
    struct walk walk = {.job = {.library_path = secure_getenv("LD_LIBRARY_PATH"),
                                .profile_path = secure_getenv(profile_directories_variable),
                                .site_nccl = secure_getenv(site_nccl_variable),
                                .inherited_nccl = secure_getenv(inherited_nccl_variable)}};
    /* The library may be here only to watch. */
    if (!has_site_nccl(&walk.job) && (walk.job.profile_path == NULL || *walk.job.profile_path == '\0')) return file;
    const char* chosen = choose(&walk, file, mode, caller);
    for (size_t i = 0; i < walk.count; ++i) free(walk.seen[i]);
    return chosen == NULL ? file : chosen;
}
