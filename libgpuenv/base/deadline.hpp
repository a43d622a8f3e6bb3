#pragma once

#include <pthread.h>

#include <functional>
#include <future>
#include <optional>
#include <string>

#include "base/file_watch.hpp"
#include "base/time.hpp"

namespace gpuenv {

// A call into a hung file system cannot be interrupted, so another thread keeps the time. Time in which the process
// is stopped does not count. Where no thread can be started, the work is done without a limit.

/// Ends this process unless it is destroyed within `total`, or sooner if this thread waits `per_file` for one file.
/// The message starts with `subject`, and names that file.
class Deadline {
public:
    Deadline(Seconds total, Seconds per_file, const std::string& subject);
    Deadline(const Deadline&) = delete;
    Deadline& operator=(const Deadline&) = delete;
    ~Deadline();

private:
    FileWatch watch_;
    FileWatch::Reporting reporting_{watch_};
    std::promise<void> done_;
    std::optional<pthread_t> watcher_;
};

/// The thread takes no signal. std::thread would take its stack's size from `ulimit -s`, which on a cluster can be more
/// than the machine has.
std::optional<pthread_t> start_thread(std::function<void()> work);

}  // namespace gpuenv
