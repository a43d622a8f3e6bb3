#include "health/state_directory.hpp"

#include <unistd.h>

#include "base/file_work.hpp"
#include "health/lock_file.hpp"

namespace gpuenv::health {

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
