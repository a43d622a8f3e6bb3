#include "brought_plugin.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "net_plugin.h"
#include "process.h"
#include "say.h"
#include "search.h"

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

/* Each comes after its own needs, and the plugin is last. By its bare name, this library's RPATH finds it, unless the
 * process has one of that name already; and the loader then knows it by that name, even if it has no SONAME. */
static const char* load_in_order(const char* libraries) {
    char* names = strdup(libraries);
    char* rest = NULL;
    const char* loaded = NULL;
    for (char* name = names == NULL ? NULL : strtok_r(names, ":", &rest); name != NULL;
         name = strtok_r(NULL, ":", &rest)) {
        const bool is_plugin = *rest == '\0';
        loaded = load_permanently(name, is_plugin ? RTLD_NOW : RTLD_LAZY);
        if (loaded == NULL && is_plugin) REPORT("cannot load in this container: %s", load_error());
        if (loaded == NULL && !is_plugin) debug("cannot load %s for the network plugin: %s", name, load_error());
    }
    free(names);
    return loaded;
}

const char* load_brought_plugin(const char* file, const void* caller) {
    const char* libraries = starts_with(file, "libnccl-net") ? secure_getenv("GPUENV_NET_LIBRARIES") : NULL;
    char* plugin = find_brought_plugin(file, libraries);
    const char* loaded = plugin != NULL && suits_caller(plugin, caller) ? load_in_order(libraries) : NULL;
    free(plugin);
    return loaded;
}
