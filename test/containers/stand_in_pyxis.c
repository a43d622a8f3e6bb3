/* What pyxis 0.24 does in task_init: it starts enroot with the job's variables, waits until that stops itself inside
 * the container, puts its variables over the job's, and joins its namespaces. The argument is the stand-in for enroot.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <slurm/spank.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

SPANK_PLUGIN(pyxis, 1)

static char image[4096];

static int take_image(int value, const char* argument, int remote) {
    (void)value;
    (void)remote;
    (void)snprintf(image, sizeof image, "%s", argument);
    return 0;
}

int slurm_spank_init(spank_t spank, int argc, char** argv) {
    (void)argc;
    (void)argv;
    static struct spank_option option = {"container-image", "DIRECTORY", "The container's root", 1, 0, take_image};
    return spank_option_register(spank, &option);
}

static int open_in_proc(pid_t process, const char* name) {
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", process, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static void import_variables(spank_t spank, pid_t enroot) {
    static char entries[1 << 16];
    const ssize_t size = read(open_in_proc(enroot, "environ"), entries, sizeof entries - 1);
    for (char* name = entries; name < entries + size;) {
        char* value = name;
        (void)strsep(&value, "=");
        spank_setenv(spank, name, value, 1);
        name = value + strlen(value) + 1;
    }
}

int slurm_spank_task_init(spank_t spank, int argc, char** argv) {
    if (argc != 1 || *image == '\0') return 0;
    char** job = NULL;
    spank_get_item(spank, S_JOB_ENV, &job);
    const pid_t enroot = fork();
    if (enroot == 0) {
        environ = job;
        unsetenv("LD_LIBRARY_PATH");
        unsetenv("LD_PRELOAD");
        unsetenv("SLURM_PROCID");
        setenv("PATH", "/usr/bin:/usr/sbin:/bin:/sbin", 1);
        execlp("unshare", "unshare", "--map-root-user", "--mount", "/bin/sh", argv[0], image, NULL);
        _exit(1);
    }
    int status = 0;
    if (waitpid(enroot, &status, WUNTRACED) < 0 || !WIFSTOPPED(status)) return -1;
    import_variables(spank, enroot);
    const int user = open_in_proc(enroot, "ns/user");
    const int mounts = open_in_proc(enroot, "ns/mnt");
    kill(enroot, SIGKILL);
    (void)waitpid(enroot, NULL, 0);
    return setns(user, CLONE_NEWUSER) == 0 && setns(mounts, CLONE_NEWNS) == 0 ? 0 : -1;
}
