/* Puts the site's NCCL, or the job's own choice, in place of the one that this process would get. */
#pragma once

#include "rules.h"

/* Loads the job's choice or else the site's copy, if that is safe, and returns the loader's name for it. NULL if
 * `own_copy` is to be used, which is what would load without the profile, or NULL. */
const char* load_chosen_nccl(const struct job_settings* job, const char* own_copy, const struct requester* requester);
