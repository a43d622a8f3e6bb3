#include "base/system_log.hpp"

#include <atomic>

#include "base/deadline.hpp"
#include "base/text.hpp"

namespace gpuenv {

void log_line(int priority, std::string_view message) {
    static std::atomic<bool> is_stalled;
    if (is_stalled) return;
    is_stalled = !finishes_within(Seconds(1), [priority, line = printable(message)] {
        openlog("gpuenv", LOG_PID, LOG_DAEMON);
        syslog(priority, "%s", line.c_str());
        closelog();
        is_stalled = false;
    });
}

}  // namespace gpuenv
