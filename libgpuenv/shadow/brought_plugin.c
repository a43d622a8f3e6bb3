#include "brought_plugin.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "env/variables.h"
#include "net_plugin.h"
#include "process.h"
#include "say.h"
#include "search.h"

#define CUDART "libcudart.so"

/* A job of one node needs no network, so it is not warned. */
#define REPORT(...) (has_one_node() ? debug : warn_once)("NCCL may use TCP, as the site's network plugin " __VA_ARGS__)

static bool has_one_node(void) {
    const char* count = secure_getenv("SLURM_JOB_NUM_NODES");
    return count != NULL && strcmp(count, "1") == 0;
}

/* If it does not, the image may have a plugin that does. A caller that names no versions gets the benefit of the doubt.
 */
static bool suits_caller(const char* plugin, const void* caller) {
    const char* nccl = loaded_at(caller);
    const net_versions known = nccl == NULL ? 0 : net_versions_known_by(nccl);
    const net_versions offered = net_versions_exported_by(plugin);
    if (known == 0 || (known & offered) != 0) return true;
    REPORT("has interface %s, and %s needs %s; use an image with another NCCL", describe_net_versions(offered).text,
           nccl, describe_net_versions(known).text);
    return false;
}

/* By its bare name, this library's RPATH finds it, unless the process has one of that name already; and the loader then
 * knows it by that name, even if it has no SONAME. Its needs go first, since its RUNPATH would lead past that RPATH. */
static const char* load_with_needs(const char* name, int mode, const char* libraries, const struct requester* user) {
    for (const struct requester* above = user; above != NULL; above = above->parent) {
        if (strcmp(above->path, name) == 0) return NULL;
    }
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s%s", *name == '/' ? "" : BROUGHT_DIRECTORY, name);
    struct elf_image image;
    if (!elf_open(&image, path)) return load_permanently(name, mode);

    const struct requester library = {name, &image, user};
    const char* soname = elf_string(&image, DT_SONAME);
    /* A process has one copy of each library, even where it is asked for by a name without a version. */
    const char* loaded = soname == NULL ? NULL : loaded_by_soname(soname);
    size_t position = 0;
    for (const char* need = NULL; loaded == NULL && (need = elf_next_string(&image, DT_NEEDED, &position)) != NULL;) {
        if (has_entry(libraries, need) && load_with_needs(need, RTLD_LAZY, libraries, &library) == NULL)
            debug("cannot load %s for the network plugin: %s", need, load_error());
    }
    elf_close(&image);
    return loaded != NULL ? loaded : load_permanently(name, mode);
}

static const char* load_plugin(const char* file, const void* caller, const char* libraries) {
    char* plugin = find_brought_plugin(file, libraries);
    const char* loaded = NULL;
    if (plugin != NULL && suits_caller(plugin, caller)) {
        loaded = load_with_needs(file_name_of(plugin), RTLD_NOW, libraries, NULL);
        if (loaded == NULL) REPORT("cannot load in this container: %s", load_error());
    }
    free(plugin);
    return loaded;
}

/* Only a whole toolkit has libcudart.so. pip's wheel, and NVIDIA's runtime images, have it only with a version. The
 * plugin works with any version, and the one that the program has loaded is known to suit the driver. */
static const char* load_cudart(const char* caller, const char* libraries) {
    const char* loaded = loaded_with_in_path("/" CUDART ".");
    if (loaded == NULL) loaded = load_with_needs(CUDART, RTLD_LAZY, libraries, NULL);
    char* in_wheel = loaded == NULL ? find_in_wheels(CUDART ".*", loaded_with_in_path("-packages/")) : NULL;
    if (in_wheel != NULL) loaded = load_permanently(in_wheel, RTLD_LAZY);
    free(in_wheel);
    /* libfabric asks for it too, but can do without. */
    if (loaded == NULL && starts_with(file_name_of(caller), "libnccl-net"))
        REPORT("needs " CUDART ", which neither the profile nor the image has; tell the admin");
    return loaded;
}

const char* load_brought(const char* file, int mode, const void* caller) {
    const char* libraries = secure_getenv(net_libraries_variable);
    if (libraries == NULL) return NULL;
    if (starts_with(file, "libnccl-net")) return load_plugin(file, caller, libraries);

    const bool is_cudart = strcmp(file, CUDART) == 0;
    const char* asker =
        (is_cudart || has_entry(libraries, file)) && (mode & RTLD_NOLOAD) == 0 ? loaded_at(caller) : NULL;
    if (asker == NULL || !starts_with(asker, BROUGHT_DIRECTORY)) return NULL;
    return is_cudart ? load_cudart(asker, libraries) : load_with_needs(file, RTLD_LAZY, libraries, NULL);
}
