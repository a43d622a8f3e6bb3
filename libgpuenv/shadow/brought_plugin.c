#include "brought_plugin.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "process.h"
#include "say.h"
#include "search.h"

const char* load_brought_plugin(const char* file) {
    const char* list = starts_with(file, "libnccl-net") ? secure_getenv("GPUENV_NET_LIBRARIES") : NULL;
    if (list == NULL) return NULL;
    const char* plugin = strrchr(list, ':') == NULL ? list : strrchr(list, ':') + 1;
    if (strcmp(file, plugin) != 0 && strcmp(file, "libnccl-net.so") != 0) return NULL;

    /* Each comes after its own needs. By its bare name, this library's RPATH finds it, unless the process has one of
     * that name already; and the loader then knows it by that name, even if it has no SONAME. */
    char* needs = strndup(list, (size_t)(plugin - list));
    char* rest = NULL;
    for (char* name = needs == NULL ? NULL : strtok_r(needs, ":", &rest); name != NULL;
         name = strtok_r(NULL, ":", &rest)) {
        if (load_permanently(name, RTLD_LAZY) == NULL)
            debug("cannot load %s for the network plugin: %s", name, load_error());
    }
    free(needs);
    const char* loaded = load_permanently(plugin, RTLD_NOW);
    if (loaded == NULL)
        warn_once("NCCL may use TCP, as its network plugin cannot load in this container: %s", load_error());
    return loaded;
}
