#include "health/state_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "base/file_work.hpp"

namespace gpuenv::health {

Descriptor open_lock_file(const Path& state_dir, const std::string& name) {
    std::error_code ignored;
    std::filesystem::create_directories(state_dir, ignored);
    return Descriptor(open((state_dir / name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600));
}

bool lock_within(const Descriptor& file, int operation, Seconds timeout) {
    const Stopwatch watch;
    while (flock(file.get(), operation | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || watch.elapsed() >= timeout) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    return true;
}

Descriptor take_lock(const Path& state_dir, const std::string& name, Seconds timeout) {
    Descriptor file = open_lock_file(state_dir, name);
    if (file && !lock_within(file, LOCK_EX, timeout)) file.close();
    return file;
}

StateDirectory open_state_directory(const Path& path, Strings& notices) {
    constexpr Seconds timeout{3};
    FileWork work([&] {
        const FileAccess watched(path);
        const bool is_writable = open_lock_file(path, "history.lock") && access(path.c_str(), W_OK) == 0;
        return Strings{is_writable ? "writable" : "", read_history_file(path)};
    });
    try {
        const Strings found = work.result(timeout);
        return {
            .path = path, .answers = true, .is_writable = !found.at(0).empty(), .history = decode_history(found.at(1))};
    } catch (const FileHangs&) {
        notices.push_back(
            fmt::format("the file system of {} did not answer in {:g} s, so the checks run without their history",
                        printable(path.native()), timeout.count()));
        return {path};
    }
}

}  // namespace gpuenv::health
