#include "base/message.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "base/files.hpp"
#include "base/text.hpp"

namespace gpuenv {

void tell(std::string_view message) {
    // One write and no stdio: lines from many tasks do not mix, and a forked task takes no lock of its parent's.
    const std::string line = "gpuenv: " + printable(message) + "\n";
    TEMP_FAILURE_RETRY(write(STDERR_FILENO, line.data(), line.size()));
}

// syslog(3) has no time limit.
void log_line(int priority, std::string_view message) {
    static std::atomic<bool> is_stalled;
    const std::string line = fmt::format("<{}>gpuenv[{}]: {}", LOG_DAEMON | priority, getpid(), printable(message));
    const sockaddr_un address{AF_UNIX, "/dev/log"};
    const timeval limit{1, 0};
    for (const int type : {SOCK_DGRAM, SOCK_STREAM}) {  // syslog-ng may listen on a stream.
        const Descriptor log(socket(AF_UNIX, type | SOCK_CLOEXEC | (is_stalled ? SOCK_NONBLOCK : 0), 0));
        setsockopt(log.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
        const bool is_sent =
            connect(log.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
            send(log.get(), line.c_str(), line.size() + (type == SOCK_STREAM ? 1 : 0), MSG_NOSIGNAL) >= 0;
        if (!is_sent && errno == EPROTOTYPE) continue;
        is_stalled = !is_sent && errno == EAGAIN;
        return;
    }
}

}  // namespace gpuenv
