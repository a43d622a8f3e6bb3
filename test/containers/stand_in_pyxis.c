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

enum { value_size = 4096 };
static char image[value_size];
static char kept_variable[value_size]; /* The real option takes a list. */

static int take_option(int is_image, const char* argument, int remote) {
    (void)remote;
    (void)snprintf(is_image ? image : kept_variable, value_size, "%s", argument);
    return 0;
}

int slurm_spank_init(spank_t spank, int argc, char** argv) {
    (void)argc;
    (void)argv;
    static struct spank_option root = {"container-image", "DIRECTORY", "The container's root", 1, 1, take_option};
    static struct spank_option kept = {"container-env", "NAME", "The job's value wins", 1, 0, take_option};
    return spank_option_register(spank, &root) || spank_option_register(spank, &kept);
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
        spank_setenv(spank, name, value, strcmp(name, kept_variable) != 0);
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
