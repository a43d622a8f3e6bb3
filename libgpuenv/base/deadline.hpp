#pragma once

#include <pthread.h>

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "base/file_watch.hpp"
#include "base/files.hpp"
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

/// Work that only reads files, and that starts at once in the background. It may be left behind, so it must own all
/// that it uses. Even a wait that no signal ends does not then keep this process from `exec` or from exiting.
class FileWork {
public:
    explicit FileWork(std::function<void()> work);
    FileWork(const FileWork&) = delete;
    FileWork& operator=(const FileWork&) = delete;
    ~FileWork();

    /// Waits for the work, and passes on what it threw. If it is not done in time, this returns the file that it waits
    /// for, which is empty if that is not known.
    std::optional<Path> file_that_hangs(Seconds time);

private:
    struct Shared;
    std::shared_ptr<Shared> shared_;
    std::shared_future<void> done_;
    std::optional<pthread_t> thread_;
};

}  // namespace gpuenv
