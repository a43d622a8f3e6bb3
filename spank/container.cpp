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
    return !pyxis_image(spank, job).empty() || gpuenv_option_value(spank, "container-name") != nullptr ||
           !text_of(job, "PYXIS_CONTAINER_NAME").empty();
}

}  // namespace

std::string pyxis_image(gpuenv_spank* spank, const Environment& job) {
    const char* option = gpuenv_option_value(spank, "container-image");
    return option != nullptr ? option : text_of(job, "PYXIS_CONTAINER_IMAGE");
}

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
