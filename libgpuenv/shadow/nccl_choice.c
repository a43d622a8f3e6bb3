#include "nccl_choice.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nccl_compatibility.h"
#include "process.h"
#include "say.h"

const char* site_nccl(void) {
    const char* file = secure_getenv("GPUENV_NCCL");
    return file == NULL || *file == '\0' ? NULL : file;
}

bool is_nccl(const char* path) {
    return starts_with(file_name_of(path), NCCL_SONAME) || strcmp(file_name_of(path), "libnccl.so") == 0;
}

static char* jobs_nccl(void) {
    return find_jobs_choice(NCCL_SONAME, secure_getenv("LD_LIBRARY_PATH"), profile_directories());
}

bool is_chosen_nccl(const char* path) {
    char* jobs = jobs_nccl();
    const bool is_chosen = is_same_file(path, jobs) || is_same_file(path, site_nccl());
    free(jobs);
    return is_chosen;
}

static bool is_directory_in_use(const char* directory) {
    return loaded_with_in_path(directory) != NULL;
}

struct attempt {
    const char* loaded;
    bool is_broken; /* The file is of no use to any program on this node. */
    char incompatibility[reason_size];
};

static struct attempt try_copy(const char* copy, const char* own_copy, const struct requester* requester) {
    char* packages = packages_directory_of(requester->path);
    if (packages == NULL) packages = packages_directory_of(own_copy);
    if (packages == NULL) packages = packages_directory_of(loaded_with_in_path("-packages/"));
    struct attempt attempt = {0};
    const enum nccl_compatibility fit = nccl_compatibility_of(
        &(struct nccl_case){copy, own_copy, packages, requester, is_directory_in_use}, attempt.incompatibility);
    free(packages);

    attempt.loaded = fit == nccl_compatible ? load_permanently(copy, RTLD_NOW) : NULL;
    attempt.is_broken = attempt.loaded == NULL && fit != nccl_incompatible;
    if (attempt.loaded == NULL && fit == nccl_compatible) {
        (void)snprintf(attempt.incompatibility, reason_size, "it does not load (%s)", load_error());
    }
    return attempt;
}

static const char* load_site_nccl(const char* own_copy, const struct requester* requester) {
    const struct attempt site = try_copy(site_nccl(), own_copy, requester);
    if (site.loaded != NULL) {
        debug("using the site's %s in place of %s", site.loaded, own_copy == NULL ? "none" : own_copy);
    } else if (own_copy == NULL) {
        warn_once("the site's %s is incompatible: %s; choose another profile", site_nccl(), site.incompatibility);
    } else if (site.is_broken) {
        warn_once("keeping this program's own NCCL, because the site's %s is broken on this node: %s; tell the admin",
                  site_nccl(), site.incompatibility);
    } else {
        debug("keeping %s, not the site's %s", own_copy, site_nccl());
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

const char* load_chosen_nccl(const char* own_copy, const struct requester* requester) {
    char* jobs = jobs_nccl();
    const bool loads_anyway = is_same_file(own_copy, jobs) || is_same_file(own_copy, site_nccl());
    /* One that came along from the login shell may be forgotten, so it goes only where the loader would take it. */
    const bool is_put_in_place =
        jobs != NULL && !is_same_file(own_copy, jobs) && !is_same_file(jobs, secure_getenv("GPUENV_INHERITED_NCCL"));
    const char* loaded = is_put_in_place ? load_jobs_nccl(jobs, own_copy, requester) : NULL;
    free(jobs);
    return loaded != NULL || loads_anyway ? loaded : load_site_nccl(own_copy, requester);
}
