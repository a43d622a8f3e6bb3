/* Whether the site's NCCL is safe in place of a program's own. It reads only files, so `gpuenv doctor` asks it too. */
#pragma once

#include "search.h"

#define NCCL_SONAME "libnccl.so.2"

enum { objection_size = 512 };

struct nccl_case {
    const char* site;                      /* The copy on offer: the site's, or the one that the job chose. */
    const char* own_copy;                  /* What would load without the profile, or NULL. */
    const char* packages;                  /* The program's site-packages, or NULL. */
    const struct requester* requester;     /* Or NULL. */
    bool (*is_in_use)(const char* folder); /* Whether a library from there is loaded. Or NULL. */
};

enum nccl_fit { nccl_fits, nccl_does_not_fit, nccl_is_unreadable };

/* A fact that cannot be read is no objection. */
enum nccl_fit nccl_fit_of(const struct nccl_case* facts, char objection[objection_size]);

/* Whether this library has an NCCL inside it, which nothing can replace. */
bool has_static_nccl(const char* path, const struct elf_image* image);
