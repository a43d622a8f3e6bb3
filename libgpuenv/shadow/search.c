#include "search.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loader_cache.h"

bool starts_with(const char* text, const char* prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

const char* file_name_of(const char* path) {
    const char* slash = strrchr(path, '/');
    return slash == NULL ? path : slash + 1;
}

/* Not strtol, whose current version older systems lack. */
int number_at(const char* text, const char* end) {
    int number = 0;
    for (; text < end && isdigit((unsigned char)*text) && number < 1000; ++text) number = number * 10 + *text - '0';
    return number;
}

/* Takes the next entry off a list with colons. */
static bool next_entry(const char** list, struct bytes* entry) {
    if (*list == NULL || **list == '\0') return false;
    *entry = (struct bytes){*list, strcspn(*list, ":")};
    *list += entry->size + ((*list)[entry->size] == ':' ? 1 : 0);
    return true;
}

static bool is_listed(struct bytes wanted, const char* list) {
    for (struct bytes entry; next_entry(&list, &entry);) {
        if (entry.size == wanted.size && memcmp(entry.start, wanted.start, entry.size) == 0) return true;
    }
    return false;
}

bool has_entry(const char* list, const char* wanted) {
    return is_listed((struct bytes){wanted, strlen(wanted)}, list);
}

bool is_in_listed_directory(const char* path, const char* list) {
    const size_t with_slash = (size_t)(file_name_of(path) - path);
    return with_slash > 0 &&
           (is_listed((struct bytes){path, with_slash - 1}, list) || is_listed((struct bytes){path, with_slash}, list));
}

char* copy_entries(char* end, const char* list, const char* except) {
    for (struct bytes entry; next_entry(&list, &entry);) {
        if (!is_listed(entry, except)) end = stpcpy(mempcpy(end, entry.start, entry.size), ":");
    }
    return end;
}

/* `owner` gives $ORIGIN its meaning. */
static bool look_in_list(char found[PATH_MAX], const char* name, const char* list, const char* except,
                         const char* owner) {
    for (struct bytes entry; next_entry(&list, &entry);) {
        if (entry.size == 0 || is_listed(entry, except)) continue;
        size_t token = starts_with(entry.start, "$ORIGIN") ? strlen("$ORIGIN") : 0;
        if (starts_with(entry.start, "${ORIGIN}")) token = strlen("${ORIGIN}");
        const int origin = token == 0 ? 0 : (int)(file_name_of(owner) - owner) - 1;
        if (origin < 0) continue;
        const int size = snprintf(found, PATH_MAX, "%.*s%.*s/%s", origin, owner, (int)(entry.size - token),
                                  entry.start + token, name);
        if (size > 0 && size < PATH_MAX && access(found, R_OK) == 0) return true;
    }
    return false;
}

bool look_on_path(char found[PATH_MAX], const char* name, const char* path) {
    for (const char* entry = path; entry != NULL;) {
        const int size = (int)strcspn(entry, ":"); /* An empty entry is the working directory. */
        if (snprintf(found, PATH_MAX, "%.*s%s%s", size, entry, size == 0 ? "" : "/", name) > 0 &&
            access(found, X_OK) == 0)
            return true;
        entry = entry[size] == '\0' ? NULL : entry + size + 1;
    }
    return false;
}

bool look_for_own_copy(char found[PATH_MAX], const char* name, const struct requester* requester,
                       const char* library_path, const char* profile_path) {
    const char* runpath = elf_string(requester->image, DT_RUNPATH);
    for (const struct requester* above = requester; runpath == NULL && above != NULL; above = above->parent) {
        if (elf_string(above->image, DT_RUNPATH) == NULL &&
            look_in_list(found, name, elf_string(above->image, DT_RPATH), NULL, above->path))
            return true;
    }
    return look_in_list(found, name, library_path, profile_path, "") ||
           look_in_list(found, name, runpath, NULL, requester->path);
}

static char* find_in_list(const char* name, const char* list, const char* except) {
    char found[PATH_MAX];
    return look_in_list(found, name, list, except, "") ? strdup(found) : NULL;
}

char* find_own_copy(const char* name, const struct requester* requester, const char* library_path,
                    const char* profile_path) {
    char found[PATH_MAX];
    return look_for_own_copy(found, name, requester, library_path, profile_path) ? strdup(found) : NULL;
}

char* find_in_system(const char* name) {
    return find_in_list(name, "/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:/usr/lib64:/usr/lib", NULL);
}

char* find_as_dlopen(const char* name, const struct requester* caller, const char* library_path,
                     const char* profile_path) {
    if (*name == '\0') return NULL;
    if (strchr(name, '/') != NULL) return access(name, R_OK) == 0 ? strdup(name) : NULL;
    char* found = find_own_copy(name, caller, library_path, profile_path);
    if (found == NULL) found = find_in_wheels(name, caller->path);
    if (found == NULL) found = find_own_copy(name, caller, library_path, NULL);
    if (found == NULL) found = find_in_loader_cache(name);
    return found != NULL ? found : find_in_system(name);
}

bool is_same_file(const char* left, const char* right) {
    char* real_left = left == NULL ? NULL : realpath(left, NULL);
    char* real_right = right == NULL ? NULL : realpath(right, NULL);
    const bool same = real_left != NULL && real_right != NULL && strcmp(real_left, real_right) == 0;
    free(real_left);
    free(real_right);
    return same;
}

char* find_jobs_choice(const char* name, const char* library_path, const char* profile_path) {
    char* found = find_in_list(name, library_path, profile_path);
    char* in_system = found == NULL ? NULL : find_in_system(name);
    if (is_same_file(found, in_system)) {
        free(found);
        found = NULL;
    }
    free(in_system);
    return found;
}

char* find_in_directories(const char* name, const char* list) {
    return find_in_list(name, list, NULL);
}

bool is_in_any_directory(const char* name, const char* list) {
    char found[PATH_MAX];
    return look_in_list(found, name, list, NULL, "");
}

static const char* packages_marker_in(const char* path) {
    const char* marker = strstr(path, "/site-packages/");
    return marker != NULL ? marker : strstr(path, "/dist-packages/");
}

bool is_in_wheels(const char* path) {
    return packages_marker_in(path) != NULL;
}

char* packages_directory_of(const char* path) {
    const char* marker = path == NULL ? NULL : packages_marker_in(path);
    return marker == NULL ? NULL : strndup(path, (size_t)(marker - path) + strlen("/site-packages"));
}

/* The match for the rest of a pattern under one entry of a directory. */
static char* find_below(const char* directory, const char* entry, const char* rest) {
    char* path = NULL;
    if (asprintf(&path, "%s/%s", directory, entry) < 0) return NULL;
    if (*rest == '\0' && access(path, R_OK) == 0) return path;
    char* found = *rest == '\0' ? NULL : find_matching(path, rest + 1);
    free(path);
    return found;
}

/* glob(3) would do, but only in a version that older systems lack. */
char* find_matching(const char* directory, const char* pattern) {
    const char* rest = strchrnul(pattern, '/');
    char* part = strndup(pattern, (size_t)(rest - pattern));
    if (part == NULL) return NULL;
    const bool is_plain = strchr(part, '*') == NULL;
    char* found = is_plain ? find_below(directory, part, rest) : NULL;
    DIR* entries = is_plain ? NULL : opendir(directory);
    for (const struct dirent* entry = NULL; entries != NULL && found == NULL && (entry = readdir(entries)) != NULL;) {
        if (fnmatch(part, entry->d_name, FNM_PERIOD) == 0) found = find_below(directory, entry->d_name, rest);
    }
    if (entries != NULL) closedir(entries);
    free(part);
    return found;
}

char* find_in_wheels(const char* name, const char* path) {
    char* packages = packages_directory_of(path);
    char* pattern = NULL;
    char* found = NULL;
    if (packages != NULL && asprintf(&pattern, "nvidia/*/lib/%s", name) >= 0) {
        found = find_matching(packages, pattern);
        free(pattern);
    }
    free(packages);
    return found;
}
