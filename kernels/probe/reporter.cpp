#include "probe/reporter.hpp"

#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/time.hpp"

namespace gpuenv::probe {

using Kind = health::Event::Kind;

namespace {

/// What to send if this thread crashes. It is made beforehand, since a signal's handler must not allocate.
struct LastWords {
    int fd = -1;
    std::string_view line;
};
thread_local LastWords last_words;

void say_last_words(int signal) {
    [[maybe_unused]] const ssize_t sent = write(last_words.fd, last_words.line.data(), last_words.line.size());
    (void)std::signal(signal, SIG_DFL);
    (void)std::raise(signal);
}

}  // namespace

Reporter::Reporter(int fd) : fd_(fd) {
    for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) (void)std::signal(signal, say_last_words);
}

CheckOutcome outcome_of(const std::function<CheckOutcome()>& work) {
    try {
        return work();
    } catch (const StopCheck& stop) {
        return {.status = stop.status(), .message = stop.what(), .cause = stop.cause()};
    } catch (const std::exception& error) {
        return {.status = Status::warned,
                .message = std::string("the check could not finish: ") + error.what(),
                .cause = Reason::could_not_run};
    }
}

void Reporter::send(const health::Event& event) {
    const std::string line = encode(event);
    const std::lock_guard lock(mutex_);
    if (TEMP_FAILURE_RETRY(write(fd_, line.data(), line.size())) != static_cast<ssize_t>(line.size())) _exit(1);
}

void Reporter::announce(const health::Gpu& gpu) {
    send({Kind::gpu, gpu});
}

void Reporter::announce_board(const health::Gpu& board) {
    send({Kind::board, board});
}

void Reporter::announce_inventory(const Strings& uuids) {
    send({.kind = Kind::inventory, .uuids = uuids});
}

void Reporter::announce_id(const health::NcclId& id) {
    send({.kind = Kind::nccl_id, .nccl_id = id});
}

void Reporter::report(const std::string& check, const health::Subject& subject, const CheckOutcome& outcome,
                      double seconds) {
    send({.kind = Kind::result,
          .result = {.check = check,
                     .subject = subject,
                     .status = outcome.status,
                     .message = outcome.message,
                     .measures = outcome.measures,
                     .cause = outcome.cause,
                     .seconds = seconds,
                     .software = outcome.software}});
}

CheckOutcome Reporter::run(const std::string& check, const health::Subject& subject,
                           const std::function<CheckOutcome(const Progress&)>& work) {
    const Stopwatch watch;
    send({Kind::begin, {}, {check, subject, Status::skipped, ""}});
    const Progress progress{[&](health::Phase phase, double extra_seconds, const std::string& text) {
        send({.kind = Kind::progress,
              .result = {.check = check,
                         .subject = subject,
                         .status = Status::skipped,
                         .message = text,
                         .seconds = extra_seconds},
              .phase = phase});
    }};
    const std::string if_it_crashes = encode(health::Event{Kind::crash, {}, {check, subject, Status::skipped, ""}});
    last_words = {fd_, if_it_crashes};
    CheckOutcome outcome = outcome_of([&] { return work(progress); });
    last_words = {};
    report(check, subject, outcome, watch.elapsed().count());
    return outcome;
}

void Reporter::finish() {
    send({Kind::done});
}

}  // namespace gpuenv::probe
