#include "probe/reporter.hpp"

#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/time.hpp"

namespace gpuenv::probe {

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

void Reporter::send(const Event& event) {
    const std::string line = encode(event);
    const std::lock_guard lock(mutex_);
    if (TEMP_FAILURE_RETRY(write(fd_, line.data(), line.size())) != static_cast<ssize_t>(line.size())) _exit(1);
}

void Reporter::report(const std::string& check, const health::Subject& subject, const CheckOutcome& outcome,
                      double seconds) {
    send({.kind = Event::Kind::result,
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
    send({Event::Kind::begin, {}, {check, subject, Status::skipped, ""}});
    const Progress progress{[&](health::Phase phase, double extra_seconds, const std::string& text) {
        send({.kind = Event::Kind::progress,
              .result = {.check = check,
                         .subject = subject,
                         .status = Status::skipped,
                         .message = text,
                         .seconds = extra_seconds},
              .phase = phase});
    }};
    const std::string if_it_crashes = encode(Event{Event::Kind::crash, {}, {check, subject, Status::skipped, ""}});
    last_words = {fd_, if_it_crashes};
    CheckOutcome outcome = outcome_of([&] { return work(progress); });
    last_words = {};
    report(check, subject, outcome, watch.elapsed().count());
    return outcome;
}

void Reporter::finish() {
    send({Event::Kind::done});
}

}  // namespace gpuenv::probe
