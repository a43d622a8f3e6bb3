/* The loader's list of the libraries in the directories of /etc/ld.so.conf. */
#pragma once

#include "elf_image.h"

#define LOADER_CACHE_FILE "/etc/ld.so.cache"

/* The first path that `file` has for this name and this machine, or "". The loader tries no other. */
const char* path_in_loader_cache(struct bytes file, const char* name);

/* The file for this machine that has this name, or NULL. The caller frees it. */
char* find_in_loader_cache(const char* name);
