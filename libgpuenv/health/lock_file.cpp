#include "health/lock_file.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <thread>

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

}  // namespace gpuenv::health
