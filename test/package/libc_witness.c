/* For /etc/ld.so.preload: each process notes which program it is, and which glibc it really has. */
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((constructor)) static void note_libc(void) {
    char program[4096] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) return;
    const int log = open("/libcs", O_WRONLY | O_APPEND | O_CLOEXEC);
    dprintf(log, "%s %s\n", gnu_get_libc_version(), program);
    close(log);
}
