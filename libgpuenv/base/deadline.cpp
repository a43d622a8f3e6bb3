#include "base/deadline.hpp"

#include <fmt/format.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <memory>

#include "base/close_descriptors.hpp"
#include "base/message.hpp"

namespace gpuenv {
namespace {

/// The thread takes no signal. std::thread would take its stack's size from `ulimit -s`, which on a cluster can be more
/// than the machine has.
std::optional<pthread_t> start_thread(std::function<void()> work) {
    auto owned = std::make_unique<std::function<void()>>(std::move(work));
    const auto run = [](void* argument) -> void* {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        const std::unique_ptr<std::function<void()>> own_work(static_cast<std::function<void()>*>(argument));
        (*own_work)();
        return nullptr;
    };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, std::size_t{1} << 20U);
    pthread_t thread{};
    const bool has_started = pthread_create(&thread, &attributes, run, owned.get()) == 0;
    pthread_attr_destroy(&attributes);
    if (!has_started) return std::nullopt;
    (void)owned.release();
    return thread;
}

/// Why the work must be given up. Nothing once it is `done`.
std::optional<std::string> watch_work(const std::shared_future<void>& done, const FileWatch& watch, Seconds total,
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
        return now.path.empty() ? fmt::format("timed out after {:g} s", total.count())
                                : fmt::format("the file system of {} does not answer", now.path);
    }
}

bool is_done_within(const std::shared_future<void>& done, Seconds time) {
    Countdown countdown(time);
    for (auto turn = countdown.next_turn(); done.wait_for(turn) != std::future_status::ready;
         turn = countdown.next_turn()) {
        if (turn.count() == 0) return false;
    }
    return true;
}

}  // namespace

/// What the thread that does the work shares with the one that waits.
struct FileWork::Shared {
    std::function<void()> work;
    FileWatch watch;
    std::atomic<pid_t> child = 0;
    std::atomic<bool> has_succeeded = false;
    std::atomic<bool> is_given_up = false;

    /// A thread that is stuck where no signal reaches it blocks the whole process's `exec` and exit. A child process
    /// does not. After vfork the child stands in for this thread, which sleeps, and it costs a fraction of a fork.
    void run() {
        const FileWatch::Reporting reporting(watch);
        const pid_t started = vfork();
        if (started == 0) run_as_child();
        child = 0;
        if (started > 0) TEMP_FAILURE_RETRY(waitpid(started, nullptr, 0));
        // The files answer, so this gets the exception safely. It also serves where vfork fails or shares no memory.
        if (!has_succeeded && !is_given_up) work();
    }

    [[noreturn]] void run_as_child() {
        child = getpid();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        (void)close_descriptors_from(0);  // Nobody must be left waiting for the end of a pipe.
        try {
            work();
            has_succeeded = true;
        } catch (const std::exception&) {
            has_succeeded = false;
        }
        _exit(0);
    }
};

Deadline::Deadline(Seconds total, Seconds per_file, const std::string& subject) {
    watcher_ = start_thread([this, done = done_.get_future().share(), total, per_file, subject] {
        if (const auto reason = watch_work(done, watch_, total, per_file)) {
            tell(fmt::format("{}: {}; tell the admin", subject, *reason));
            _exit(1);
        }
    });
}

Deadline::~Deadline() {
    done_.set_value();
    if (watcher_) pthread_join(*watcher_, nullptr);
}

FileWork::FileWork(std::function<void()> work) : shared_(std::make_shared<Shared>()) {
    shared_->work = std::move(work);
    const auto task = std::make_shared<std::packaged_task<void()>>([shared = shared_] { shared->run(); });
    done_ = task->get_future();
    thread_ = start_thread([task] { (*task)(); });
    if (!thread_) (*task)();
}

// The thread should go if it can, because a process with threads cannot enter a container's namespaces.
FileWork::~FileWork() {
    if (!thread_) return;
    shared_->is_given_up = true;
    const Seconds grace(0.1);
    if (!is_done_within(done_, grace)) {
        if (const pid_t child = shared_->child; child > 0 && !shared_->watch.state().path.empty()) kill(child, SIGKILL);
    }
    is_done_within(done_, grace) ? pthread_join(*thread_, nullptr) : pthread_detach(*thread_);
}

std::optional<Path> FileWork::file_that_hangs(Seconds time) {
    if (!is_done_within(done_, time)) return shared_->watch.state().path;
    done_.get();
    return std::nullopt;
}

}  // namespace gpuenv
