#include "base/deadline.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/message.hpp"

namespace gpuenv {
namespace {

/// Why the work must be given up. Nothing once it is `done`.
std::optional<std::string> watch_work(const std::future<void>& done, const FileWatch& watch, Seconds total,
                                      Seconds per_file) {
    Countdown for_all(total);
    Countdown for_file(per_file);
    FileWatch::State last;
    while (true) {
        const auto turn = for_all.next_turn();
        if (done.wait_for(turn) == std::future_status::ready) return std::nullopt;
        const FileWatch::State now = watch.state();
        if (std::exchange(last, now) != now || now.path.empty()) for_file = Countdown(per_file);
        if (turn.count() > 0 && for_file.next_turn().count() > 0) continue;
        return now.path.empty() ? fmt::format("it was not ready after {:g} s", total.count())
                                : fmt::format("the file system of {} does not answer", now.path);
    }
}

/// A thread that is stuck where no signal reaches it blocks the whole process's `exec` and exit. A child process does
/// not. After vfork the child has this thread's memory to itself, as the thread sleeps, and it costs a fraction of a
/// fork.
void run_in_child(const std::function<void()>& work) {
    const pid_t child = vfork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        closefrom(0);  // Nobody must be left waiting for the end of a pipe.
        work();
        _exit(0);
    }
    if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
}

}  // namespace

Deadline::Deadline(Seconds total, Seconds per_file, const std::string& subject) {
    watcher_ = std::thread([this, done = done_.get_future(), total, per_file, subject] {
        if (const auto reason = watch_work(done, watch_, total, per_file)) {
            tell(fmt::format("{}: {}; tell the admin", subject, *reason));
            _exit(1);
        }
    });
    outer_watch_ = FileWatch::report_to(&watch_);
}

Deadline::~Deadline() {
    FileWatch::report_to(outer_watch_);
    done_.set_value();
    watcher_.join();
}

bool finishes_within(Seconds time, std::function<void()> work) {
    std::packaged_task<void()> task(std::move(work));
    std::future<void> done = task.get_future();
    std::thread worker([task = std::move(task)]() mutable {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);  // They are for the program's own threads.
        task();
    });
    Countdown countdown(time);
    for (auto turn = countdown.next_turn(); done.wait_for(turn) != std::future_status::ready;
         turn = countdown.next_turn()) {
        if (turn.count() > 0) continue;
        worker.detach();
        return false;
    }
    worker.join();
    done.get();
    return true;
}

std::optional<Path> file_that_hangs(Seconds time, std::function<void()> work) {
    const auto watch = std::make_shared<FileWatch>();
    const bool finished = finishes_within(time, [watch, work = std::move(work)] {
        FileWatch::report_to(watch.get());
        bool succeeded = false;
        run_in_child([&] {
            try {
                work();
                succeeded = true;
            } catch (const std::exception&) {
                succeeded = false;
            }
        });
        // The files answer, so this gets the exception safely. It also serves where vfork fails or shares no memory.
        if (!succeeded) work();
    });
    return finished ? std::nullopt : std::optional<Path>(watch->state().path);
}

}  // namespace gpuenv
