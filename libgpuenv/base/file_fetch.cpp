#include "base/file_fetch.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <span>

#include "base/child_process.hpp"
#include "base/deadline.hpp"

namespace gpuenv {

struct FileFetch::Exchange {
    struct Slot {
        int error;
        struct stat status;
        std::size_t size;
        std::array<char, fetch_size_limit + 1> bytes;

        /// Not libc's `open` and `read`, which a preloaded profiler may wrap with code that allocates.
        int load(const char* path) {
            const long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
            if (file < 0) return errno;
            long count = syscall(SYS_fstat, file, &status);
            const long call = S_ISDIR(status.st_mode) ? SYS_getdents64 : SYS_read;
            if (count == 0 && (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode))) {
                while ((count = syscall(call, file, bytes.data() + size, bytes.size() - size)) > 0) size += count;
            }
            const int cause = count < 0 ? errno : 0;
            syscall(SYS_close, file);
            return cause;
        }
    };

    std::atomic<pid_t> child = 0;
    std::atomic<std::size_t> done = 0;  ///< How many paths.
    std::atomic<bool> is_given_up = false;
    std::array<Slot, 2> slots;  ///< So one child reads a config and its directory of drop-ins.

    void load(std::span<const Path> paths) {
        for (std::size_t at = 0; at < paths.size() && !is_given_up; ++at, ++done)
            slots[at].error = slots[at].load(paths[at].c_str());
    }

    [[noreturn]] void load_as_child(std::span<const Path> paths) {
        child = static_cast<pid_t>(syscall(SYS_getpid));
        syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
        // Nobody must be left waiting for the end of a pipe.
        (void)close_descriptors_from(0, descriptor_in_path(paths.front().native()));
        load(paths);
        _exit(0);
    }

    /// vfork suspends the thread that calls it, in a way that does not block the process's `exec` or exit.
    void fetch(std::span<const Path> paths, std::vector<Fetched>& all) {
        for (Slot& slot : slots) std::tie(slot.error, slot.size) = std::pair(EINTR, 0);
        const pid_t started = vfork();
        if (started == 0) load_as_child(paths);
        child = 0;
        if (started < 0) load(paths);
        if (started > 0) TEMP_FAILURE_RETRY(waitpid(started, nullptr, 0));
        child = 0;  // Under an emulator, vfork is a fork and returns at once.
        for (std::size_t at = 0; at < paths.size(); ++at) {
            const Slot& slot = slots[at];
            all.push_back({.path = paths[at],
                           .error = slot.error,
                           .mode = slot.status.st_mode,
                           .bytes = {slot.bytes.data(), slot.size}});
        }
    }
};

const std::string& Fetched::text() const {
    const std::string name = printable(path.native());
    if (error != 0) fail("cannot read {}: {}", name, std::generic_category().message(error));
    if (!S_ISREG(mode)) fail("cannot read {}: it is not a regular file", name);
    if (bytes.size() > fetch_size_limit) fail("{} is larger than the limit of {} bytes", name, fetch_size_limit);
    return bytes;
}

std::vector<Path> Fetched::entries(const char* pattern) const {
    if (error != 0 || !S_ISDIR(mode))
        fail("cannot read {}: {}", printable(path.native()),
             std::generic_category().message(error != 0 ? error : ENOTDIR));
    std::vector<Path> found;
    for (std::size_t at = 0; at < bytes.size();) {
        const auto* entry = reinterpret_cast<const dirent64*>(bytes.data() + at);
        if (fnmatch(pattern, entry->d_name, FNM_PERIOD) == 0) found.push_back(path / entry->d_name);
        at += entry->d_reclen;
    }
    std::sort(found.begin(), found.end());
    return found;
}

FileFetch::FileFetch(const std::vector<Path>& paths) : paths_(paths), exchange_(in_shared_memory<Exchange>()) {
    const auto task = std::make_shared<std::packaged_task<std::vector<Fetched>()>>([paths, exchange = exchange_] {
        std::vector<Fetched> all;
        while (all.size() < paths.size() && !exchange->is_given_up)
            exchange->fetch({paths.data() + all.size(), std::min(exchange->slots.size(), paths.size() - all.size())},
                            all);
        return all;
    });
    fetched_ = task->get_future();
    if (!paths.empty()) thread_ = start_thread([task] { (*task)(); });
    if (!thread_) (*task)();
}

// The thread should go if it can, because a process with threads cannot enter a container's namespaces.
FileFetch::~FileFetch() {
    if (!thread_) return;
    exchange_->is_given_up = true;
    if (const pid_t child = exchange_->child; child > 0) kill(child, SIGKILL);
    ends_within(Seconds(0.2)) ? pthread_join(*thread_, nullptr) : pthread_detach(*thread_);
}

bool FileFetch::ends_within(Seconds timeout) const {
    for (Countdown countdown(timeout);;) {
        const auto turn = countdown.next_turn();
        if (fetched_.wait_for(turn) == std::future_status::ready) return true;
        if (turn.count() == 0) return false;
    }
}

const std::vector<Fetched>& FileFetch::result(Seconds timeout) {
    if (!ends_within(timeout)) throw FileHangs(paths_.at(std::min(exchange_->done.load(), paths_.size() - 1)), timeout);
    return fetched_.get();
}

}  // namespace gpuenv
