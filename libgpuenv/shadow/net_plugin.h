/* Which network plugin an NCCL would open, and whether it could use it. These only read files. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "nccl_settings.h"
#include "nccl_version.h"
#include "search.h"

/* Where a container has the preload library, the site's plugin and what that needs. */
#define BROUGHT_DIRECTORY "/.gpuenv/lib/"

/* A set of versions of the plugin interface: bit N stands for the symbol ncclNetPlugin_vN. An NCCL can use a plugin if
 * their sets overlap. Empty if the file cannot be read. */
typedef uint64_t net_versions;

net_versions net_versions_known_by(const char* nccl);
net_versions net_versions_exported_by(const char* plugin);

struct net_versions_text {
    char text[128];
};

/* Such as "v5 to v8", or "v4, v6". */
struct net_versions_text describe_net_versions(net_versions versions);

/* What NCCL passes to dlopen for one plugin, in this order. It keeps the first that loads. Either may be empty. */
struct net_plugin_names {
    char as_given[setting_size];
    char with_suffix[setting_size + sizeof "libnccl-net-.so"];
    bool is_in_program; /* STATIC_PLUGIN: no file is opened. */
};

/* The next plugin that this release tries, from `*position` on. `setting` is NCCL_NET_PLUGIN. */
bool next_net_plugin(const struct nccl_setting* setting, int release, size_t* position, struct net_plugin_names* names);

/* In a container: the site's plugin, if NCCL's request for `file` leads to it. Otherwise NULL. `libraries` is
 * GPUENV_NET_LIBRARIES. The caller frees the path. */
char* find_brought_plugin(const char* file, const char* libraries);

struct net_plugin {
    char* path; /* NULL if there is none. The caller frees it. */
    bool is_usable;
};

/* The first plugin that this NCCL finds and has a version in common with, or else the first that it finds. The
 * plugin's own dependencies are not checked. The RPATH of `program` counts, unless that is NULL. */
struct net_plugin find_net_plugin(const char* nccl, const struct requester* program,
                                  const struct nccl_environment* environment);
