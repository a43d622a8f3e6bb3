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

void Reporter::report(const std::string& check, const std::string& gpu, const Finding& finding, double seconds) {
    send({Kind::result,
          {},
          {check, gpu, finding.status, finding.message, finding.measures, finding.peer, seconds, finding.fault}});
}

Finding Reporter::run(const std::string& check, const std::string& gpu,
                      const std::function<Finding(const Progress&)>& work) {
    const Stopwatch watch;
    send({Kind::begin, {}, {check, gpu, Status::skipped, ""}});
    Finding finding{};
    try {
        finding =
            work([&](const std::string& text) { send({Kind::progress, {}, {check, gpu, Status::skipped, text}}); });
    } catch (const Stop& stop) {
        finding = {stop.status(), stop.what(), {}, {}, stop.fault()};
    } catch (const std::exception& error) {
        finding = {Status::warned, std::string("the check could not finish: ") + error.what()};
    }
    report(check, gpu, finding, watch.elapsed().count());
    return finding;
}

void Reporter::finish() {
    send({Kind::done});
}

}  // namespace gpuenv::probe
