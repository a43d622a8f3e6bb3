#include "recorder.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <thread>

#include "base/child_process.hpp"
#include "base/error.hpp"
#include "base/message.hpp"
#include "base/time.hpp"
#include "record/step_writer.hpp"

namespace gpuenv::spank {
namespace {

/// The longest that the end of a step waits for a writer. The writer goes on without it.
constexpr Seconds longest_wait{2};
constexpr Seconds brief_step{0.02};
constexpr Seconds forever{1e9};
constexpr unsigned writers_life_s = 60;

Descriptor new_event() {
    Descriptor event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!event) fail("cannot make an event for the job's record: {}", errno_text());
    return event;
}

/// Whether one of them can be read in time.
bool wait_for(Seconds timeout, int first, int second = -1) {
    std::array<pollfd, 2> watched{{{first, POLLIN, 0}, {second, POLLIN, 0}}};
    for (const Stopwatch waited;;) {
        const Seconds left = std::clamp(timeout - waited.elapsed(), Seconds(0), Seconds(86400));
        const auto turn = std::chrono::ceil<std::chrono::milliseconds>(left).count();
        if (poll(watched.data(), watched.size(), static_cast<int>(turn)) > 0) return true;
        if (waited.elapsed() >= timeout) return false;
    }
}

bool is_set(const Descriptor& event) {
    return wait_for(Seconds(0), event.get());
}

/// Closes all of Slurm's descriptors, and returns the new numbers of these.
std::array<int, 5> keep_only(std::array<int, 5> kept) {
    constexpr int count = kept.size();
    for (int& descriptor : kept) descriptor = fcntl(descriptor, F_DUPFD, count);
    for (int at = 0; at < count; ++at) kept.at(at) = dup2(kept.at(at), at);
    if (contains(kept, -1) || !close_descriptors_from(count)) _exit(1);
    return kept;
}

Account account_of(gpuenv_spank* spank) {
    Account account{};
    const gid_t* groups = nullptr;
    int count = 0;
    if (!gpuenv_job_account(spank, &account.user, &account.group, &groups, &count))
        fail("Slurm does not tell the job's user, so the job gets no record");
    account.groups.assign(groups, groups + count);
    return account;
}

}  // namespace

Recorder::Recorder(gpuenv_spank* spank, std::string site)
    : site_(std::move(site)),
      account_(account_of(spank)),
      tasks_left_(gpuenv_local_task_count(spank)),
      memory_(site_, gpuenv_job_id(spank), account_.user),
      expected_(new_event()),
      drafted_(new_event()),
      ended_(new_event()),
      served_(new_event()) {
    std::thread([this] { serve(); }).detach();
}

void Recorder::enter_task() {
    ended_.close();
    served_.close();
}

void Recorder::expect_draft() {
    eventfd_write(expected_.get(), 1);
}

Value Recorder::begin(StepDraft draft) {
    const bool may_start_record = draft.may_start_record();
    if (!memory_.put_draft(std::move(draft))) return std::nullopt;
    if (may_start_record) {
        eventfd_write(drafted_.get(), 1);
        expect_draft();
    }
    return memory_.address();
}

void Recorder::note_task_exit(int wait_status) {
    end_ = worse_of(end_, {0, WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0,
                           WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0});
    if (--tasks_left_ != 0 || !memory_.has_work(end_ != JobEnd())) return;
    end_.time = std::time(nullptr);
    memory_.put_end(end_);
    eventfd_write(ended_.get(), 1);
    wait_for(longest_wait, served_.get());
}

void Recorder::serve() noexcept {
    // Signals are for Slurm's own threads, and a writer must outlive those that end the job.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    try {
        run_writers();
    } catch (const std::exception& error) {
        gpuenv_log_info(error.what());  // An error would go to the job's output.
    }
    eventfd_write(served_.get(), 1);
}

void Recorder::run_writers() {
    // The first writer starts while the profile is applied, and gives up if that takes long, as it does with modules.
    wait_for(forever, expected_.get(), ended_.get());
    if (run_writer()) return;
    if (!memory_.has_started_record()) {
        wait_for(forever, drafted_.get(), ended_.get());
        if (run_writer()) return;
    }
    wait_for(forever, ended_.get());
    if (memory_.has_work(end_.exit_code != 0 || end_.signal != 0)) run_writer();
}

/// Returns whether another writer would be of no use.
bool Recorder::run_writer() {
    const Stopwatch running;
    std::optional<Descriptor> place;
    while (!(place = take_writers_place(account_.user, site_))) {
        if (running.elapsed() > longest_wait) return is_set(ended_);
        std::this_thread::sleep_for(Seconds(0.01));
    }
    std::array ends{-1, -1};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe for the job's record: {}", errno_text());
    const Descriptor gone(ends[0]);
    // Slurm reaps it along with the tasks.
    if (fork() == 0) write_as_user(place->get(), ends[1]);
    place.reset();
    close(ends[1]);

    wait_for(forever, gone.get(), ended_.get());
    return !wait_for(longest_wait - running.elapsed(), gone.get(), served_.get()) || is_set(served_);
}

/// It runs no other program, because the user could trace that. It also keeps the name slurmstepd, by which
/// proctrack/linuxproc leaves it alone.
void Recorder::write_as_user(int place, int lifeline) {
    const auto [own_place, own_lifeline, drafted, ended, served] =
        keep_only({place, lifeline, drafted_.get(), ended_.get(), served_.get()});
    try {
        if (seteuid(getuid()) != 0) _exit(1);
        sigset_t timer;
        sigemptyset(&timer);
        sigaddset(&timer, SIGALRM);
        (void)signal(SIGALRM, SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &timer, nullptr);
        alarm(writers_life_s);
        leave_jobs_cgroups();
        become_untraceably(account_);
    } catch (const std::exception& error) {
        log_line(LOG_WARNING, std::string("a job gets no record: ") + error.what());
        _exit(1);
    }
    try {
        wait_for(brief_step, drafted, ended);
        if (write_for_step(memory_, [event = ended] { wait_for(brief_step, event); })) eventfd_write(served, 1);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
        // A missing or full home is no news for the admin, and the job's output is not ours to write in.
    }
    close(own_lifeline);               // A thread that hangs on the software would keep it open.
    setpriority(PRIO_PROCESS, 0, 19);  // Freeing a copy of slurmstepd takes a while, and Slurm is ending the step.
    _exit(0);
}

}  // namespace gpuenv::spank
