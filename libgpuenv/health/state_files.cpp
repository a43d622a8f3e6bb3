#include "health/state_files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <functional>
#include <thread>

#include "base/error.hpp"
#include "base/file_watch.hpp"

namespace gpuenv::health {
namespace {

/// A blocking lock has no timeout.
bool keep_trying(Seconds timeout, const std::function<bool()>& attempt) {
    for (const Stopwatch watch; !attempt(); std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
        if (watch.elapsed() >= timeout) return false;
    }
    return true;
}

}  // namespace

Descriptor open_lock_file(const Path& state_dir, const std::string& name) {
    std::error_code ignored;
    std::filesystem::create_directories(state_dir, ignored);
    return Descriptor(open((state_dir / name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600));
}

bool lock_within(const Descriptor& file, int operation, Seconds timeout) {
    bool is_locked = false;
    keep_trying(timeout, [&] {
        is_locked = flock(file.get(), operation | LOCK_NB) == 0;
        return is_locked || errno != EWOULDBLOCK;
    });
    return is_locked;
}

Descriptor take_lock(const Path& state_dir, const std::string& name, Seconds timeout) {
    Descriptor file = open_lock_file(state_dir, name);
    if (file && !lock_within(file, LOCK_EX, timeout)) file.close();
    return file;
}

std::optional<Descriptor> take_turn_at(const Path& path, Seconds timeout) {
    Descriptor file(open("/run/gpuenv.lock", O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    // One byte of the file stands for each path.
    const auto place = static_cast<off_t>(std::hash<std::string>()(path) >> 2U);
    struct flock byte{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = place, .l_len = 1, .l_pid = 0};
    const auto is_not_taken = [&] { return !file || fcntl(file.get(), F_OFD_SETLK, &byte) == 0 || errno != EAGAIN; };
    if (!keep_trying(timeout, is_not_taken)) return std::nullopt;
    return file;
}

Value read_state_file(const Path& file) {
    if (const FileAccess watched(file); access(file.c_str(), R_OK) != 0) return std::nullopt;
    return read_if_possible(file);
}

void set_aside(const Path& damaged) {
    const auto time = std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
    if (rename(damaged.c_str(), fmt::format("{}.damaged-{}", damaged.native(), time).c_str()) != 0)
        fail("{} is damaged, and cannot be renamed: {}", printable(damaged.native()), errno_text());
}

std::vector<Path> files_set_aside(const Path& state_dir) {
    return matching_entries(state_dir, "*.damaged-*");
}

}  // namespace gpuenv::health
