#include "nccl_settings.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "search.h"

enum { conf_size_limit = 1 << 20 };

/* NULL for what is not a plain file: reading a pipe would block, or take its content away from NCCL. */
static char* read_conf(const char* path) {
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return NULL;
    const off_t size = lseek(file, 0, SEEK_END);
    char* text = size > 0 && size <= conf_size_limit ? calloc((size_t)size + 1, 1) : NULL;
    if (text != NULL && pread(file, text, (size_t)size, 0) < 0) *text = '\0';
    close(file);
    return text;
}

/* NCCL takes the first line that starts with exactly "NAME=". Spaces, quotes and a later "#" are part of the value. */
static void read_from_conf(struct nccl_setting* setting, const char* path, const char* name, int release) {
    char* text = read_conf(path);
    for (const char* line = text; line != NULL && *line != '\0' && !setting->is_set;) {
        const char* end = strchrnul(line, '\n');
        if (starts_with(line, name) && line[strlen(name)] == '=') {
            const char* value = line + strlen(name) + 1;
            const int dropped = release >= NCCL_RELEASE(30, 0) && end[-1] == '\r' ? 1 : 0;
            (void)snprintf(setting->value, setting_size, "%.*s", (int)(end - value) - dropped, value);
            (void)snprintf(setting->file, setting_size, "%s", path);
            setting->is_set = true;
        }
        line = *end == '\0' ? end : end + 1;
    }
    free(text);
}

/* NULL if there is none. The caller frees it. */
static char* users_conf(int release, const struct nccl_environment* environment) {
    const char* named = environment->variable("NCCL_CONF_FILE", environment->context);
    if (release >= NCCL_RELEASE(23, 0) && named != NULL && *named != '\0') return strdup(named);
    const char* home = release < NCCL_RELEASE(30, 0) && environment->account_home != NULL
                           ? environment->account_home
                           : environment->variable("HOME", environment->context);
    char* path = NULL;
    return home == NULL || asprintf(&path, "%s/.nccl.conf", home) < 0 ? NULL : path;
}

struct nccl_setting read_nccl_setting(const char* name, int release, const struct nccl_environment* environment) {
    const char* value = environment->variable(name, environment->context);
    struct nccl_setting setting = {.is_set = value != NULL};
    if (setting.is_set) {
        (void)snprintf(setting.value, setting_size, "%s", value);
        return setting;
    }
    char* own = users_conf(release, environment);
    if (own != NULL) read_from_conf(&setting, own, name, release);
    if (!setting.is_set) read_from_conf(&setting, "/etc/nccl.conf", name, release);
    free(own);
    return setting;
}

bool is_built_in_network(const char* name) {
    return strcasecmp(name, "IB") == 0 || strcasecmp(name, "Socket") == 0;
}
