/* LD_LIBRARY_PATH comes before a program's RUNPATH. So a default's toolkit would displace the CUDA libraries that the
 * program was linked with. Such a program is started with another LD_LIBRARY_PATH, which has its own ahead. */
#pragma once

#include "rules.h"

/* The room that `write_better_path` needs. */
size_t better_path_size(const struct job_settings* job);

/* Writes the job's own entries, the directories of the displaced libraries, and the profile's entries. False if
 * nothing is displaced. `loaded` gives the file of a library that only the loader could find, and may be NULL.
 *
 * This may run between vfork and exec, or on a small stack, so it neither allocates nor keeps paths there. */
bool write_better_path(char* better, const char* program, const struct job_settings* job,
                       const char* (*loaded)(const char* soname));
