#include "container.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

namespace gpuenv::spank {
namespace {

ino_t mount_namespace() {
    struct stat status{};
    return stat("/proc/self/ns/mnt", &status) == 0 ? status.st_ino : 0;
}

bool is_own_root(const Descriptor& directory) {
    struct stat then{};
    struct stat now{};
    return fstat(directory.get(), &then) != 0 || stat("/", &now) != 0 ||
           (then.st_dev == now.st_dev && then.st_ino == now.st_ino);
}

bool asks_pyxis(gpuenv_spank* spank, const Environment& job) {
    return gpuenv_has_option(spank, "container-image") || gpuenv_has_option(spank, "container-name") ||
           !text_of(job, "PYXIS_CONTAINER_IMAGE").empty() || !text_of(job, "PYXIS_CONTAINER_NAME").empty();
}

}  // namespace

StartingPlace::StartingPlace() : root_(open("/", O_PATH | O_CLOEXEC)), mounts_(mount_namespace()) {}

Container StartingPlace::container(gpuenv_spank* spank, const Environment& job) const {
    if (!is_own_root(root_)) return Container::entered;
    // Other plugins change the mount namespace too, as for a private /tmp.
    if (!asks_pyxis(spank, job)) return Container::none;
    return mount_namespace() == mounts_ ? Container::still_to_enter : Container::entered;
}

Path StartingPlace::root() const {
    return fmt::format("/proc/self/fd/{}", root_.get());
}

}  // namespace gpuenv::spank
