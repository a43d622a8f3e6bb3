#include "base/deadline.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "support.hpp"

using namespace gpuenv;

namespace {

/// The exit status of a process that does `work` under a deadline, with every signal blocked.
template <typename Work>
int status_under_deadline(Seconds time, Work work) {
    const pid_t child = fork();
    if (child == 0) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_SETMASK, &all, nullptr);
        close(STDERR_FILENO);
        {
            const Deadline deadline(time, time, "the test");
            work();
        }
        _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

}  // namespace

TEST_CASE("a deadline ends a process that is stuck, and lets one that is done go on") {
    CHECK(status_under_deadline(Seconds(0.1), [] { sleep(100); }) == 1);
    CHECK(status_under_deadline(Seconds(100), [] {}) == 0);
}

TEST_CASE("time in which the process is stopped does not count against a deadline") {
    const auto stop_for_two_seconds = [] {
        const pid_t stopped = getpid();
        if (fork() == 0) {
            kill(stopped, SIGSTOP);
            sleep(2);
            kill(stopped, SIGCONT);
            _exit(0);
        }
        wait(nullptr);
        usleep(200'000);
    };
    CHECK(status_under_deadline(Seconds(1.5), stop_for_two_seconds) == 0);
}
