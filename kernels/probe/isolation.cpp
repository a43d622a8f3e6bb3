#include "probe/isolation.hpp"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <unistd.h>

#include <fstream>

#include "base/files.hpp"
#include "base/text.hpp"

namespace gpuenv::probe {
namespace {

/// No value of a variable would turn these off. The others are in `probe_environment`.
bool is_only_for_jobs(const std::string& line) {
    // Only the ring does every operation on any GPUs. A list that has it may be there to avoid a fault, so it stays.
    if (line.starts_with("NCCL_ALGO=")) return mentions(lowercase(line), "ring") == mentions(line, "^");
    // A graph names all of the node's GPUs, and the address is out of reach.
    return line.starts_with("NCCL_GRAPH_FILE=") || line.starts_with("NCCL_COMM_ID=");
}

void hide_settings_for_jobs() {
    constexpr const char* settings = "/etc/nccl.conf";
    constexpr const char* copy = "/dev/shm/nccl.conf";
    Strings lines = split(read_if_possible(settings), '\n');
    if (std::erase_if(lines, is_only_for_jobs) == 0) return;
    if (std::ofstream(copy) << join(lines, "\n") << '\n' << std::flush)
        mount(copy, settings, nullptr, MS_BIND, nullptr);
    unlink(copy);
}

}  // namespace

void enter_private_network() {
    if (unshare(CLONE_NEWNET) != 0) return;
    ifreq loopback{};
    std::string_view("lo").copy(loopback.ifr_name, IFNAMSIZ - 1);
    loopback.ifr_flags = IFF_UP;
    ioctl(Descriptor(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)).get(), SIOCSIFFLAGS, &loopback);
}

void use_private_files() {
    // Without the second step, the new mount would reach the whole machine.
    if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) return;
    if (mount("tmpfs", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, "mode=700") == 0) hide_settings_for_jobs();
}

}  // namespace gpuenv::probe
