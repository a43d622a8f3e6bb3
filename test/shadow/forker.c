/* Forks children that open the library in the argument, while a thread calls dlopen in a loop. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { children = 300, failures_limit = 3 };

static void* open_for_ever(void* unused) {
    while (dlopen("libm.so.6", RTLD_NOW) != NULL) continue;
    return unused;
}

int main(int argc, char** argv) {
    pthread_t thread;
    if (argc != 2 || dlopen("libm.so.6", RTLD_NOW) == NULL) return 2;
    if (pthread_create(&thread, NULL, open_for_ever, NULL) != 0) return 2;
    int failures = 0;
    int count = 0;
    for (; count < children && failures < failures_limit; ++count) {
        const pid_t child = fork();
        if (child == 0) {
            alarm(10);
            _exit(dlopen(argv[1], RTLD_NOW) == NULL);
        }
        int status = 1;
        waitpid(child, &status, 0);
        failures += status != 0;
    }
    dprintf(STDOUT_FILENO, "%d of %d children failed\n", failures, count);
    _exit(0);
}
