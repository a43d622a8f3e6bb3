/* The loader's list of the libraries in the directories of /etc/ld.so.conf. */
#pragma once

/* The file for this machine that has this name, or NULL. The caller frees it. */
char* find_in_loader_cache(const char* name);
