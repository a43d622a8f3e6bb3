#pragma once

#include <functional>
#include <future>
#include <optional>
#include <string>
#include <thread>

#include "base/file_watch.hpp"
#include "base/files.hpp"
#include "base/time.hpp"

namespace gpuenv {

// A call into a hung file system cannot be interrupted, so another thread keeps the time. Time in which the process
// is stopped does not count.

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
    FileWatch* outer_watch_;
    std::promise<void> done_;
    std::thread watcher_;
};

/// Runs `work` in a thread, and passes on what it throws. If it is not done in time, it is left behind and this returns
/// false. So `work` must own all that it uses.
bool finishes_within(Seconds time, std::function<void()> work);

/// The same for work on files. Nothing if it finished, or else the file that it waits for, which may be unknown and
/// empty. Even a wait that no signal ends does not then keep this process from `exec` or from exiting.
std::optional<Path> file_that_hangs(Seconds time, std::function<void()> work);

}  // namespace gpuenv
