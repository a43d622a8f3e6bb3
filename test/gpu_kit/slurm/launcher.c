// Stands for each of Slurm's programs, and starts it on the libc that it was built for. It sets no variable, so the
// job's own programs get nothing of this. A script would not do: newer daemons run themselves again by a descriptor.
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char* joined(const char* first, const char* second, const char* third) {
    char* text = NULL;
    if (asprintf(&text, "%s%s%s", first, second, third) < 0) err(127, "cannot start Slurm");
    return text;
}

int main(int count, char** arguments) {
    char* self = realpath("/proc/self/exe", NULL);
    if (self == NULL) err(127, "cannot find the kit's Slurm");
    char* bin = joined(self, "", "");
    char* name = strrchr(bin, '/');
    *name++ = '\0';

    // RHEL keeps the modules that look up users in /usr/lib64.
    char* loader[] = {joined(bin, "/../lib/ld.so", ""),
                      "--inhibit-cache",
                      "--library-path",
                      joined(bin, "/../lib", ":/usr/lib64"),
                      "--preload",
                      "only_loopback.so",
                      "--argv0",
                      self,
                      joined(bin, "/../programs/", name)};
    const size_t words = sizeof loader / sizeof *loader;
    char** command = calloc(words + count, sizeof *command);
    if (command == NULL) err(127, "cannot start Slurm");
    for (size_t i = 0; i < words; ++i) command[i] = loader[i];
    for (int i = 1; i < count; ++i) command[words + i - 1] = arguments[i];
    execv(command[0], command);
    err(127, "cannot run %s", command[0]);
}
