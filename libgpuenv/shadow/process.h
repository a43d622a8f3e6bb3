/* The loader, and what it has loaded. The only lock in this library is the loader's own. */
#pragma once

#include <stdbool.h>

/* False under musl, whose loader also takes LD_PRELOAD. This library must do nothing there: that loader keeps other
 * records, and gives a constructor no arguments. */
bool has_glibc(void);

/* Whether this program can be replaced by a new start of itself. Not if it was given to the loader by hand, or if that
 * would take it away from Valgrind. */
bool can_start_again(void);

/* The function that this library's own of that name stands ahead of. */
void* next_definition(const char* name);
/* The same for posix_spawn and posix_spawnp, of which glibc has two versions. */
void* next_spawn(const char* name);

typedef void* (*open_function)(const char* file, int mode);
open_function real_dlopen(void);

/* Loads a library for good. Returns the loader's own name for it, or NULL. */
const char* load_permanently(const char* file, int mode);
/* Why that gave NULL. */
const char* load_error(void);

/* Runs `work` while the list of loaded objects holds still. It clears the loader's error. */
void with_loader_lock(void (*work)(void));

struct link_map;
/* NULL if it has none. */
const char* soname_of(const struct link_map* object);

/* Each gives the file of a loaded object, or NULL. */
const char* loaded_by_soname(const char* soname);
const char* loaded_at(const void* address);
const char* loaded_with_in_path(const char* text);
const char* loaded_from_any(const char* directories);
