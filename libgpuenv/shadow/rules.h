/* Which copy of a library a process should get. These only read files, so `gpuenv doctor` calls them too. */
#pragma once

#include "search.h"

/* The job's variables. NULL or empty means unset. */
struct job_settings {
    const char* library_path;   /* LD_LIBRARY_PATH */
    const char* profile_path;   /* The directories that the profile put on it. */
    const char* site_nccl;      /* The file that the profile names. */
    const char* inherited_nccl; /* The one that was on LD_LIBRARY_PATH before the profile. */
};

/* Whether the user named this profile, going by the value of GPUENV_CHOSEN_BY. */
bool is_named_profile(const char* chosen_by);

/* Going by the value of GPUENV_SHADOW. */
bool is_turned_off(const char* setting);

bool has_site_nccl(const struct job_settings* job);

/* Whether the site's NCCL may replace this name or path. */
bool is_shadowed(const struct job_settings* job, const char* file);

/* Whether the profile has changed what the loader would find under this name. */
bool is_contested(const struct job_settings* job, const char* name);

/* The copy that would load without the profile, or NULL. The caller frees it. `loaded_package` is any loaded file from
 * site-packages, or NULL. It is used only if the name is shadowed. */
char* find_copy_to_keep(const struct job_settings* job, const char* name, bool contested,
                        const struct requester* requester, const char* loaded_package);

/* The copies of NCCL to try in place of `own_copy`, in this order. */
struct nccl_candidates {
    char* jobs;       /* One that the job put on LD_LIBRARY_PATH, or NULL. The caller frees it. */
    const char* site; /* Or NULL. */
};

struct nccl_candidates find_nccl_candidates(const struct job_settings* job, const char* own_copy);

/* Whether a request for the shadowed `file` gets the NCCL that is loaded already. A path gets it only if it is the
 * site's copy or the job's choice. */
bool reuses_loaded_nccl(const struct job_settings* job, const char* file, const char* loaded);
