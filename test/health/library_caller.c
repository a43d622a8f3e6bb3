/* Runs the check with the options NAME VALUE..., and prints its report or its error. SIGUSR1 cancels it. */
#include <gpuenv/gpuenv.h>
#include <signal.h>
#include <stdio.h>

static gpuenv_check* check;

static void cancel(int number) {
    (void)number;
    gpuenv_check_cancel(check);
}

static int run(void) {
    const int status = gpuenv_check_run(check);
    const char* report = gpuenv_check_report(check, "json");
    (void)fputs(report != NULL ? report : gpuenv_check_error(check), report != NULL ? stdout : stderr);
    return status;
}

int main(int count, char** words) {
    check = gpuenv_check_new();
    (void)signal(SIGUSR1, cancel);
    for (int at = 2; at < count; at += 2) {
        if (gpuenv_check_set(check, words[at - 1], words[at]) != GPUENV_FINE) return GPUENV_BAD_USAGE;
    }
    const int status = run();
    (void)fclose(stdout);
    (void)getchar(); /* A test can see what is left while the caller lives. */
    return status;
}
