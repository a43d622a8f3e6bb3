#include "loopback.hpp"

#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdint>
#include <stdexcept>

namespace simgpu {
namespace {

sockaddr_in loopback(int port) {
    return {AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
}

int new_socket() {
    const int made = socket(AF_INET, SOCK_STREAM, 0);
    const int on = 1;
    setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(made, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return made;
}

}  // namespace

int listen_on_loopback(int port) {
    const sockaddr_in address = loopback(port);
    const int listener = new_socket();
    if (bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        listen(listener, SOMAXCONN) != 0)
        throw std::runtime_error("bind");
    return listener;
}

sockaddr_in address_of(int socket) {
    sockaddr_in address{};
    socklen_t size = sizeof address;
    if (getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) != 0) throw std::runtime_error("getsockname");
    return address;
}

int connect_on_loopback(int port) {
    const sockaddr_in address = loopback(port);
    const int own = new_socket();
    for (int attempt = 0; attempt < 100; ++attempt) {
        if (connect(own, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return own;
        usleep(10000);
    }
    throw std::runtime_error("connect");
}

void send_bytes(int socket, const void* bytes, std::size_t size) {
    if (send(socket, bytes, size, MSG_NOSIGNAL) != static_cast<ssize_t>(size)) throw std::runtime_error("send");
}

void receive_bytes(int socket, void* bytes, std::size_t size) {
    if (recv(socket, bytes, size, MSG_WAITALL) != static_cast<ssize_t>(size)) throw std::runtime_error("recv");
}

}  // namespace simgpu
