#include "say.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "env/variables.h"
#include "rules.h"

enum { line_size = 1024 };

static bool is_other_than_zero(const char* variable) {
    const char* value = secure_getenv(variable);
    return value != NULL && *value != '\0' && strcmp(value, "0") != 0;
}

static bool is_debugging(void) {
    return is_other_than_zero(debug_variable);
}

static uint64_t hash_of(const char* text, uint64_t hash) {
    for (; text != NULL && *text != '\0'; ++text) hash = (hash ^ (unsigned char)*text) * 0x100000001B3;
    return hash;
}

/* Workers that have no rank compete for a socket's name, which needs no file and is released at exit. Nothing can
 * connect to it, since it never listens. */
static bool is_first_on_node(const char* text) {
    if (is_other_than_zero("SLURM_LOCALID") || is_other_than_zero("LOCAL_RANK") ||
        is_other_than_zero("OMPI_COMM_WORLD_LOCAL_RANK") || is_other_than_zero("MPI_LOCALRANKID")) {
        return false;
    }
    const uint64_t key =
        hash_of(text, hash_of(secure_getenv("SLURM_JOB_ID"), hash_of(secure_getenv("SLURMD_NODENAME"), getuid())));
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    (void)snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "gpuenv-%llx", (unsigned long long)key);
    const int claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (claim < 0 || bind(claim, (const struct sockaddr*)&name, sizeof name) == 0) return true;
    close(claim);
    return false;
}

static bool is_first_node(void) {
    return !is_other_than_zero("SLURM_NODEID") && !is_other_than_zero("RANK") &&
           !is_other_than_zero("OMPI_COMM_WORLD_RANK") && !is_other_than_zero("PMI_RANK");
}

/* One write, so that the lines of many ranks do not mix. */
__attribute__((format(printf, 1, 0))) static void write_line(const char* format, va_list arguments) {
    char text[line_size];
    (void)vsnprintf(text, sizeof text, format, arguments);
    for (char* c = text; *c != '\0'; ++c) {
        if ((unsigned char)*c < ' ' || *c == '\x7f') *c = '?';
    }
    if (is_debugging() || is_first_on_node(text)) dprintf(STDERR_FILENO, "gpuenv: %s\n", text);
}

void debug(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (is_debugging()) write_line(format, arguments);
    va_end(arguments);
}

void warn_once(const char* format, ...) {
    static atomic_flag said = ATOMIC_FLAG_INIT;
    va_list arguments;
    va_start(arguments, format);
    if (!atomic_flag_test_and_set(&said)) write_line(format, arguments);
    va_end(arguments);
}

void note_once(const char* format, ...) {
    static atomic_flag said = ATOMIC_FLAG_INIT;
    const bool is_wanted = is_debugging() || (is_named_profile(secure_getenv(chosen_by_variable)) && is_first_node());
    va_list arguments;
    va_start(arguments, format);
    if (is_wanted && !atomic_flag_test_and_set(&said)) write_line(format, arguments);
    va_end(arguments);
}
