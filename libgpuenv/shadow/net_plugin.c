#include "net_plugin.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "env/variables.h"

#define NET_SYMBOL "ncclNetPlugin_v"

enum { net_versions_limit = 64 };

/* `name` starts with NET_SYMBOL. Empty unless only a number follows, which rules out NCCL's log messages. */
static net_versions version_named(const char* name, const char* end) {
    const char* digits = name + strlen(NET_SYMBOL);
    const char* after = memchr(digits, '\0', (size_t)(end - digits));
    if (after == NULL || after == digits || digits + strspn(digits, "0123456789") != after) return 0;
    const int version = number_at(digits, after);
    return version < net_versions_limit ? (net_versions)1 << version : 0;
}

/* NCCL holds the name of each symbol that it looks up, so a future release needs no table here. */
static net_versions versions_looked_up(const struct elf_image* nccl) {
    const struct bytes text = elf_section(nccl, ".rodata");
    net_versions versions = 0;
    for (const char* at = NULL; (at = next_match(text, NET_SYMBOL, at)) != NULL;)
        versions |= version_named(at, text.start + text.size);
    return versions;
}

net_versions net_versions_known_by(const char* nccl) {
    struct elf_image image;
    if (!elf_open(&image, nccl)) return 0;
    const net_versions versions = versions_looked_up(&image);
    elf_close(&image);
    return versions;
}

net_versions net_versions_exported_by(const char* plugin) {
    struct elf_image image;
    if (!elf_open(&image, plugin)) return 0;
    net_versions versions = 0;
    size_t position = 0;
    for (const char* name = NULL; (name = elf_next_symbol(&image, NET_SYMBOL, true, &position)) != NULL;)
        versions |= version_named(name, name + strlen(name) + 1);
    elf_close(&image);
    return versions;
}

static bool has_version(net_versions versions, int version) {
    return version < net_versions_limit && (versions >> version & 1) != 0;
}

struct net_versions_text describe_net_versions(net_versions versions) {
    struct net_versions_text result = {"none"};
    size_t used = 0;
    for (int first = 0; first < net_versions_limit && used < sizeof result.text; ++first) {
        if (!has_version(versions, first)) continue;
        int last = first;
        while (has_version(versions, last + 1)) ++last;
        char* rest = result.text + used;
        const char* comma = used == 0 ? "" : ", ";
        used += (size_t)(first == last ? snprintf(rest, sizeof result.text - used, "%sv%d", comma, first)
                                       : snprintf(rest, sizeof result.text - used, "%sv%d to v%d", comma, first, last));
        first = last;
    }
    return result;
}

static struct net_plugin_names names_for(const char* entry, size_t length, int release) {
    struct net_plugin_names names = {0};
    if (release >= NCCL_RELEASE(22, 0) && strncasecmp(entry, "STATIC_PLUGIN", length) == 0) {
        names.is_in_program = true;
        return names;
    }
    const bool is_file_name = starts_with(entry, "lib") && length > 6 && starts_with(entry + length - 3, ".so");
    const bool takes_only_file_names = release >= NCCL_RELEASE(27, 0) && release < NCCL_RELEASE(27, 5);
    if (release >= NCCL_RELEASE(21, 0) && (is_file_name || !takes_only_file_names))
        (void)snprintf(names.as_given, sizeof names.as_given, "%.*s", (int)length, entry);
    /* Some releases also make a suffix of a path or a file name that they have tried, which never finds a file. */
    if (*names.as_given == '\0' || !(is_file_name || strchr(names.as_given, '/') != NULL))
        (void)snprintf(names.with_suffix, sizeof names.with_suffix, "libnccl-net-%.*s.so", (int)length, entry);
    return names;
}

bool next_net_plugin(const struct nccl_setting* setting, int release, size_t* position,
                     struct net_plugin_names* names) {
    const bool takes_list = release >= NCCL_RELEASE(27, 0);
    if (!setting->is_set || release < NCCL_RELEASE(11, 0) || (*setting->value == '\0' && !takes_list)) {
        *names = (struct net_plugin_names){.as_given = "libnccl-net.so"};
        return (*position)++ == 0;
    }
    /* Releases before 2.28 take it for a suffix, with the same result. */
    if (strcasecmp(setting->value, "none") == 0) return false;
    const char* separators = takes_list ? "," : "";
    const char* entry = setting->value + *position;
    entry += strspn(entry, separators);
    const size_t length = strcspn(entry, separators);
    *position = (size_t)(entry - setting->value) + length;
    if (length > 0) *names = names_for(entry, length, release);
    return length > 0;
}

char* find_brought_plugin(const char* file, const char* libraries) {
    if (libraries == NULL || *libraries == '\0') return NULL;
    const char* name = strrchr(libraries, ':') == NULL ? libraries : strrchr(libraries, ':') + 1;
    if (strcmp(file, name) != 0 && strcmp(file, "libnccl-net.so") != 0) return NULL;
    char* path = NULL;
    return asprintf(&path, BROUGHT_DIRECTORY "%s", name) < 0 ? NULL : path;
}

static char* find_by_name(const char* name, const struct requester* nccl, const struct nccl_environment* environment) {
    char* brought = find_brought_plugin(name, environment->variable(net_libraries_variable, environment->context));
    char* own = find_as_dlopen(name, nccl, environment->variable("LD_LIBRARY_PATH", environment->context),
                               environment->variable(profile_directories_variable, environment->context));
    const bool takes_brought =
        brought != NULL && (own == NULL || (net_versions_exported_by(brought) & versions_looked_up(nccl->image)) != 0);
    free(takes_brought ? own : brought);
    return takes_brought ? brought : own;
}

static char* find_plugin_file(const struct net_plugin_names* names, const struct requester* nccl,
                              const struct nccl_environment* environment) {
    char* path = find_by_name(names->as_given, nccl, environment);
    return path != NULL ? path : find_by_name(names->with_suffix, nccl, environment);
}

struct net_plugin find_net_plugin(const char* nccl, const struct requester* program,
                                  const struct nccl_environment* environment) {
    struct net_plugin plugin = {NULL, false};
    struct elf_image image;
    if (!elf_open(&image, nccl)) return plugin;
    const struct requester caller = {nccl, &image, program};
    const int release = nccl_release_of(nccl);
    const struct nccl_setting setting = read_nccl_setting("NCCL_NET_PLUGIN", release, environment);
    struct net_plugin_names names;
    for (size_t position = 0; !plugin.is_usable && next_net_plugin(&setting, release, &position, &names);) {
        char* path = find_plugin_file(&names, &caller, environment);
        plugin.is_usable = path != NULL && (net_versions_exported_by(path) & versions_looked_up(&image)) != 0;
        if (plugin.is_usable || plugin.path == NULL) {
            free(plugin.path);
            plugin.path = path;
        } else {
            free(path);
        }
    }
    elf_close(&image);
    return plugin;
}
