/* Where a library would come from if the profile had added nothing to LD_LIBRARY_PATH. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "elf_image.h"

/* A library that is being loaded, and the one that asked for it. */
struct requester {
    const char* path;
    const struct elf_image* image;
    const struct requester* parent;
};

/* The caller frees each path that these return. NULL means that there is none. */

/* ld.so's search, less the profile's directories and the system's. */
char* find_own_copy(const char* name, const struct requester* requester, const char* library_path,
                    const char* profile_path);
/* In one of NVIDIA's wheels beside `path`, which frameworks open by hand where no RUNPATH leads to it. */
char* find_in_wheels(const char* name, const char* path);
char* find_in_system(const char* name);
char* find_in_directories(const char* name, const char* list);
/* ld.so's whole search for a name or a path. As under the preload library, the profile's directories come after the
 * program's own and its wheels. */
char* find_as_dlopen(const char* name, const struct requester* caller, const char* library_path,
                     const char* profile_path);
/* In a directory that the job itself put on `library_path`. A system directory there is no choice of any one library.
 */
char* find_jobs_choice(const char* name, const char* library_path, const char* profile_path);
/* The site-packages directory that holds `path`. */
char* packages_directory_of(const char* path);
/* `pattern` is under `directory`, and may have wildcards in any part. */
char* find_matching(const char* directory, const char* pattern);

/* For callers that must not allocate: as `find_own_copy`, and the search for a program that execvp does. */
bool look_for_own_copy(char found[PATH_MAX], const char* name, const struct requester* requester,
                       const char* library_path, const char* profile_path);
bool look_on_path(char found[PATH_MAX], const char* name, const char* path);

bool is_same_file(const char* left, const char* right);
bool is_in_wheels(const char* path);
/* `list` has colons between its entries, and may be NULL. */
bool is_in_any_directory(const char* name, const char* list);
bool is_in_listed_directory(const char* path, const char* list);
/* Writes at `end` each entry of `list` that is not in `except`, with a colon after it. Returns the new end. */
char* copy_entries(char* end, const char* list, const char* except);
bool has_entry(const char* list, const char* wanted);
bool starts_with(const char* text, const char* prefix);
const char* file_name_of(const char* path);
/* 0 if `text` does not start with a digit. */
int number_at(const char* text, const char* end);
