#pragma once

#include <mutex>
#include <string>
#include <thread>

#include "base/time.hpp"

namespace gpuenv {

/// Ends this process with `message` unless it is destroyed in time. It is a thread and not a signal, because a call
/// into a hung file system gives way only to the process's death.
class Deadline {
public:
    Deadline(Seconds time, const std::string& message);
    Deadline(const Deadline&) = delete;
    Deadline& operator=(const Deadline&) = delete;
    ~Deadline();

private:
    std::timed_mutex working_;
    std::thread watcher_;
};

}  // namespace gpuenv
