/* Puts the site's NCCL, or the job's own choice, in place of the one that this process would get. */
#pragma once

#include "search.h"

/* The file that the profile names, or NULL. */
const char* site_nccl(void);
bool is_nccl(const char* path);
/* Whether this file is the site's copy, or the one that the job put on LD_LIBRARY_PATH. */
bool is_chosen_nccl(const char* path);

/* Loads the job's choice or else the site's copy, if that is safe, and returns the loader's name for it. NULL if
 * `own_copy` is to be used, which is what would load without the profile, or NULL. */
const char* load_chosen_nccl(const char* own_copy, const struct requester* requester);
