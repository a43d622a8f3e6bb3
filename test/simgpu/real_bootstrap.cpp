#include "real_bootstrap.hpp"

#include <dlfcn.h>
#include <sys/socket.h>

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "loopback.hpp"
#include "machine.hpp"

namespace simgpu {
namespace {

union AnyAddress {
    sockaddr_in v4;
    sockaddr_in6 v6;
};

/// The start of an id.
struct RootHandle {
    std::uint64_t magic;
    AnyAddress address;
};

/// The start of each connection, in either direction.
struct Greeting {
    std::uint64_t magic;
    int socket_type;
    int size;  ///< Of what follows.
};

struct CheckIn {
    int rank;
    int ranks;
    AnyAddress for_root;
    AnyAddress for_neighbour;
};

constexpr int bootstrap_socket = 1;

}  // namespace

ncclUniqueId real_unique_id(const std::string& file) {
    void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) throw std::runtime_error(dlerror());
    ncclUniqueId id{};
    if (reinterpret_cast<decltype(&ncclGetUniqueId)>(dlsym(library, "ncclGetUniqueId"))(&id) != ncclSuccess)
        throw std::runtime_error("ncclGetUniqueId");
    return id;
}

void check_in_with_real_root(const ncclUniqueId& id, int first_rank, int count, int ranks) {
    RootHandle root{};
    std::memcpy(&root, &id, sizeof root);
    if (root.address.v4.sin_addr.s_addr != htonl(INADDR_LOOPBACK)) throw std::runtime_error("not on loopback");
    std::vector<int> listeners;
    for (int rank = first_rank; rank < first_rank + count; ++rank) {
        listeners.push_back(listen_on_loopback(0));
        const AnyAddress own{address_of(listeners.back())};
        const Greeting greeting{root.magic, bootstrap_socket, sizeof(CheckIn)};
        const CheckIn check_in{rank, ranks, own, own};
        const int to_root = connect_on_loopback(ntohs(root.address.v4.sin_port));
        send_bytes(to_root, &greeting, sizeof greeting);
        send_bytes(to_root, &check_in, sizeof check_in);
    }
    for (int own = 0; own < count; ++own) {
        Greeting answer{};
        receive_bytes(accept(listeners[own], nullptr, nullptr), &answer, sizeof answer);
        if (answer.magic != root.magic) throw std::runtime_error("another root answered");
        note("real-root " + std::to_string(first_rank + own) + " of " + std::to_string(ranks));
    }
}

}  // namespace simgpu
