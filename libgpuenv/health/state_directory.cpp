#include "health/state_directory.hpp"

#include <unistd.h>

#include "base/deadline.hpp"
#include "health/lock_file.hpp"

namespace gpuenv::health {

StateDirectory open_state_directory(const Path& path, Strings& notices) {
    constexpr Seconds timeout{3};
    const auto state = std::make_shared<StateDirectory>(StateDirectory{path, true});
    FileWork work([state] {
        const FileAccess watched(state->path);
        state->is_writable = open_lock_file(state->path, "history.lock") && access(state->path.c_str(), W_OK) == 0;
        state->history = load_history(state->path);
    });
    if (!work.file_that_hangs(timeout)) return *state;
    notices.push_back(
        fmt::format("the file system of {} did not answer in {:g} s, so the checks run without their history",
                    printable(path.native()), timeout.count()));
    return {path};
}

}  // namespace gpuenv::health
