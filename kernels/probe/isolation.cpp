#include "probe/isolation.hpp"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include "base/files.hpp"

namespace gpuenv::probe {

void enter_private_network() {
    if (unshare(CLONE_NEWNET) != 0) return;
    ifreq loopback{};
    std::string_view("lo").copy(loopback.ifr_name, IFNAMSIZ - 1);
    loopback.ifr_flags = IFF_UP;
    ioctl(Descriptor(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)).get(), SIOCSIFFLAGS, &loopback);
}

void use_private_shared_memory() {
    // Without the second step, the new mount would reach the whole machine.
    if (unshare(CLONE_NEWNS) == 0 && mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0)
        mount("tmpfs", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, "mode=700");
}

}  // namespace gpuenv::probe
