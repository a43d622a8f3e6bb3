/* Whether the site's NCCL is safe in place of a program's own. It reads only files, so `gpuenv doctor` asks it too. */
#pragma once

#include "nccl_settings.h"
#include "search.h"

#define NCCL_SONAME "libnccl.so.2"

enum { reason_size = 512 };

struct nccl_case {
    const char* site;                         /* The copy on offer: the site's, or the one that the job chose. */
    const char* own_copy;                     /* What would load without the profile, or NULL. */
    const char* loaded_package;               /* Any loaded file from site-packages, or NULL. */
    const struct requester* requester;        /* Or NULL. */
    bool (*is_in_use)(const char* directory); /* Whether a library from there is loaded. Or NULL. */
    const struct nccl_environment* environment;
};

enum nccl_compatibility {
    nccl_compatible,
    nccl_loses_plugin, /* It is to be used all the same, because the program would fail with its own copy. */
    nccl_is_downgrade, /* It would work, but nobody asked for it, and the program would gain nothing. */
    nccl_incompatible,
    nccl_is_unreadable,
};

bool is_to_be_used(enum nccl_compatibility fit);

/* A test is skipped if what it needs cannot be read. */
enum nccl_compatibility nccl_compatibility_of(const struct nccl_case* facts, char incompatibility[reason_size]);

/* Whether this library has an NCCL inside it, which nothing can replace. */
bool has_static_nccl(const char* path, const struct elf_image* image);
