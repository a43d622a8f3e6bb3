#include "base/deadline.hpp"

#include <unistd.h>

#include "base/message.hpp"

namespace gpuenv {

Deadline::Deadline(Seconds time, const std::string& message) {
    working_.lock();
    watcher_ = std::thread([this, time, message] {
        if (working_.try_lock_for(std::chrono::ceil<std::chrono::seconds>(time))) return working_.unlock();
        tell(message);
        _exit(1);
    });
}

Deadline::~Deadline() {
    working_.unlock();
    watcher_.join();
}

}  // namespace gpuenv
