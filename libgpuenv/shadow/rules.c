#include "rules.h"

#include <stdlib.h>
#include <string.h>

#include "nccl_compatibility.h"

bool is_named_profile(const char* chosen_by) {
    return chosen_by == NULL || strcmp(chosen_by, "name") == 0;
}

bool is_turned_off(const char* setting) {
    return setting != NULL && strcmp(setting, "off") == 0;
}

bool has_site_nccl(const struct job_settings* job) {
    return job->site_nccl != NULL && *job->site_nccl != '\0';
}

bool is_shadowed(const struct job_settings* job, const char* file) {
    const char* name = file_name_of(file);
    if (!has_site_nccl(job) || !(starts_with(name, NCCL_SONAME) || strcmp(name, "libnccl.so") == 0)) return false;
    /* Frameworks open their wheel's NCCL by its path. Any other path is the user's own choice. */
    return name == file || is_in_wheels(file);
}

/* A wheel's NCCL finds a plugin beside it through the RPATH of torch, which it no longer inherits once this library has
 * loaded it. */
static bool may_be_plugin_in_wheel(const struct job_settings* job, const char* name) {
    return has_site_nccl(job) && starts_with(name, "libnccl-net") && !is_in_any_directory(name, job->library_path);
}

bool is_contested(const struct job_settings* job, const char* name) {
    return is_shadowed(job, name) || is_in_any_directory(name, job->profile_path) || may_be_plugin_in_wheel(job, name);
}

char* find_copy_to_keep(const struct job_settings* job, const char* name, bool contested,
                        const struct requester* requester, const char* loaded_package) {
    char* copy = find_own_copy(name, requester, job->library_path, job->profile_path);
    if (copy == NULL && contested) copy = find_in_wheels(name, requester->path);
    if (copy == NULL && is_shadowed(job, name)) copy = find_in_wheels(name, loaded_package);
    if (copy == NULL && is_shadowed(job, name)) copy = find_in_system(name);
    return copy;
}

struct nccl_candidates find_nccl_candidates(const struct job_settings* job, const char* own_copy) {
    char* jobs = find_jobs_choice(NCCL_SONAME, job->library_path, job->profile_path);
    const bool is_jobs = is_same_file(own_copy, jobs);
    /* One that came along from the login shell may be forgotten, so it goes only where the loader would take it. */
    if (is_jobs || is_same_file(jobs, job->inherited_nccl)) {
        free(jobs);
        jobs = NULL;
    }
    return (struct nccl_candidates){jobs, is_jobs || is_same_file(own_copy, job->site_nccl) ? NULL : job->site_nccl};
}

bool reuses_loaded_nccl(const struct job_settings* job, const char* file, const char* loaded) {
    if (strchr(file, '/') == NULL || is_same_file(loaded, job->site_nccl)) return true;
    char* jobs = find_jobs_choice(NCCL_SONAME, job->library_path, job->profile_path);
    const bool is_jobs = is_same_file(loaded, jobs);
    free(jobs);
    return is_jobs;
}
