#include "nccl_choice.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "nccl_compatibility.h"
#include "process.h"
#include "say.h"

static bool is_directory_in_use(const char* directory) {
    return loaded_with_in_path(directory) != NULL;
}

static const char* own_variable(const char* name, const void* context) {
    (void)context;
    return secure_getenv(name);
}

/* It has no account's home, because asking the user database takes locks and may wait for the network. */
static const struct nccl_environment this_process = {own_variable, NULL, NULL};

struct attempt {
    const char* loaded;
    bool is_broken; /* The file is of no use to any program on this node. */
    char incompatibility[reason_size];
};

static struct attempt try_copy(const char* copy, const char* own_copy, const struct requester* requester) {
    const struct nccl_case facts = {.site = copy,
                                    .own_copy = own_copy,
                                    .loaded_package = loaded_with_in_path("-packages/"),
                                    .requester = requester,
                                    .is_in_use = is_directory_in_use,
                                    .environment = &this_process};
    struct attempt attempt = {0};
    const enum nccl_compatibility fit = nccl_compatibility_of(&facts, attempt.incompatibility);

    attempt.loaded = is_to_be_used(fit) ? load_permanently(copy, RTLD_NOW) : NULL;
    attempt.is_broken = attempt.loaded == NULL && fit != nccl_incompatible && fit != nccl_is_downgrade;
    if (attempt.loaded == NULL && is_to_be_used(fit)) {
        (void)snprintf(attempt.incompatibility, reason_size, "it does not load (%s)", load_error());
    } else if (fit == nccl_loses_plugin) {
        warn_once(
            "this program cannot run with its own NCCL, so it gets %s. The network may be slow: %s; "
            "run `gpuenv doctor`",
            copy, attempt.incompatibility);
    }
    return attempt;
}

static const char* load_site_nccl(const char* file, const char* own_copy, const struct requester* requester) {
    const struct attempt site = try_copy(file, own_copy, requester);
    if (site.loaded != NULL) {
        debug("using the site's %s in place of %s", site.loaded, own_copy == NULL ? "none" : own_copy);
    } else if (own_copy == NULL) {
        warn_once("the site's %s is incompatible: %s; choose another profile", file, site.incompatibility);
    } else if (site.is_broken) {
        warn_once("keeping this program's own NCCL, because the site's %s is broken on this node: %s; tell the admin",
                  file, site.incompatibility);
    } else {
        debug("keeping %s, not the site's %s", own_copy, file);
        note_once("keeping this program's own NCCL, which is fine. The site's is not used: %s", site.incompatibility);
    }
    return site.loaded;
}

/* An RPATH or a path to a wheel would pass the job's copy over, so it is put in place as the site's would be. */
static const char* load_jobs_nccl(const char* jobs, const char* own_copy, const struct requester* requester) {
    const struct attempt attempt = try_copy(jobs, own_copy, requester);
    if (attempt.loaded != NULL) {
        debug("using the job's own %s, from LD_LIBRARY_PATH", jobs);
    } else {
        debug("not using %s, from LD_LIBRARY_PATH: %s", jobs, attempt.incompatibility);
    }
    return attempt.loaded;
}

const char* load_chosen_nccl(const struct job_settings* job, const char* own_copy, const struct requester* requester) {
    const struct nccl_candidates candidates = find_nccl_candidates(job, own_copy);
    const char* loaded = candidates.jobs == NULL ? NULL : load_jobs_nccl(candidates.jobs, own_copy, requester);
    free(candidates.jobs);
    return loaded != NULL || candidates.site == NULL ? loaded : load_site_nccl(candidates.site, own_copy, requester);
}
