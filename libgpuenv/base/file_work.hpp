#pragma once

#include <functional>
#include <memory>

#include "base/error.hpp"
#include "base/file_watch.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace gpuenv {

struct FileHangs : Error {
    FileHangs(const Path& waited_for, Seconds timeout);

    Path file;  ///< Empty if it is not known.
};

/// Work on files that may hang. It starts at once in a forked child, because a thread that is stuck where no signal
/// reaches it would block this process's `exec` and exit. Where no child can be started, it is done without a limit.
class FileWork {
public:
    /// `work` sees a copy of this process's memory and only the descriptor `kept`. Only what it returns comes back.
    explicit FileWork(const std::function<Strings()>& work, int kept = -1);
    FileWork(const FileWork&) = delete;
    FileWork& operator=(const FileWork&) = delete;
    /// Kills the child, and leaves it behind if it does not end.
    ~FileWork();

    /// Waits for the work. Throws its error, or FileHangs. Time in which this process is stopped does not count.
    Strings result(Seconds timeout);

private:
    bool ends_within(Seconds timeout);

    std::shared_ptr<FileWatch> watch_;
    pid_t child_ = -1;
    Descriptor pipe_;
    std::string received_;
};

}  // namespace gpuenv
