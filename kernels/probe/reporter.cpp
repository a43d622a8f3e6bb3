#include "probe/reporter.hpp"

#include <unistd.h>

#include <cerrno>
#include "base/time.hpp"

namespace gpuenv::probe {

using Kind = health::Event::Kind;

void Reporter::send(const health::Event& event) {
    const std::string line = encode(event);
    const std::lock_guard lock(mutex_);
    if (TEMP_FAILURE_RETRY(write(fd_, line.data(), line.size())) != static_cast<ssize_t>(line.size())) _exit(1);
}

void Reporter::announce(const health::Gpu& gpu) {
    send({Kind::gpu, gpu});
}

void Reporter::report(const std::string& check, const std::string& gpu, const CheckOutcome& outcome, double seconds) {
    send({Kind::result,
          {},
          {check, gpu, outcome.status, outcome.message, outcome.measures, outcome.peer, seconds, outcome.fault}});
}

CheckOutcome Reporter::run(const std::string& check, const std::string& gpu,
                           const std::function<CheckOutcome(const Progress&)>& work) {
    const Stopwatch watch;
    send({Kind::begin, {}, {check, gpu, Status::skipped, ""}});
    CheckOutcome outcome{};
    try {
        outcome =
            work([&](const std::string& text) { send({Kind::progress, {}, {check, gpu, Status::skipped, text}}); });
    } catch (const StopCheck& stop) {
        outcome = {stop.status(), stop.what(), {}, {}, stop.fault()};
    } catch (const std::exception& error) {
        outcome = {Status::warned, std::string("the check could not finish: ") + error.what()};
    }
    report(check, gpu, outcome, watch.elapsed().count());
    return outcome;
}

void Reporter::finish() {
    send({Kind::done});
}

}  // namespace gpuenv::probe
