#include "health/across_nodes/sockets.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/resource.h>

#include <array>
#include <cstring>

#include "base/error.hpp"
#include "base/ranges.hpp"

namespace gpuenv::health {
namespace {

sockaddr_storage with_port(const HostAddress& host, int port) {
    sockaddr_storage address = host.storage;
    const in_port_t number = htons(static_cast<in_port_t>(port));
    if (address.ss_family == AF_INET) reinterpret_cast<sockaddr_in*>(&address)->sin_port = number;
    if (address.ss_family == AF_INET6) reinterpret_cast<sockaddr_in6*>(&address)->sin6_port = number;
    return address;
}

void set_flag(const Descriptor& socket, int level, int option, int value) {
    setsockopt(socket.get(), level, option, &value, sizeof value);
}

std::string end_text(int socket, int (*get_address)(int, sockaddr*, socklen_t*)) {
    HostAddress end{{}, sizeof(sockaddr_storage)};
    auto* address = reinterpret_cast<sockaddr*>(&end.storage);
    std::array<char, NI_MAXHOST> host{};
    std::array<char, NI_MAXSERV> port{};
    if (get_address(socket, address, &end.size) == 0)
        getnameinfo(address, end.size, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV);
    // A listener for both families sees an IPv4 address with a prefix. Each node has its own name for an interface.
    std::string_view name = host.data();
    if (name.starts_with("::ffff:")) name.remove_prefix(name.rfind(':') + 1);
    return fmt::format("{} {}", name.substr(0, name.find('%')), port.data());
}

}  // namespace

bool HostAddress::is_loopback() const {
    if (storage.ss_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(&storage)->sin6_addr);
    return ntohl(reinterpret_cast<const sockaddr_in*>(&storage)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

std::vector<HostAddress> resolve_host(const std::string& name) {
    addrinfo wanted{};
    wanted.ai_socktype = SOCK_STREAM;
    addrinfo* found = nullptr;
    if (getaddrinfo(name.c_str(), nullptr, &wanted, &found) != 0) return {};
    std::vector<HostAddress> addresses;
    for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
        addresses.push_back({{}, entry->ai_addrlen});
        std::memcpy(&addresses.back().storage, entry->ai_addr, entry->ai_addrlen);
    }
    freeaddrinfo(found);
    return addresses;
}

std::vector<HostAddress> where_to_listen(const std::vector<HostAddress>& own, const std::vector<HostAddress>& caller) {
    for (const auto* addresses : {&own, &caller}) {
        const HostAddress* outer = find_first(*addresses, [](const HostAddress& host) { return !host.is_loopback(); });
        if (outer == nullptr) continue;
        HostAddress any{{}, outer->size};
        any.storage.ss_family = outer->storage.ss_family;
        return {any};
    }
    return own;
}

Descriptor listen_at(const HostAddress& host, int port) {
    const sockaddr_storage address = with_port(host, port);
    Descriptor listener(socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    set_flag(listener, SOL_SOCKET, SO_REUSEADDR, 1);  // An earlier check's connections hold the port for a minute.
    if (address.ss_family == AF_INET6) set_flag(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), host.size) != 0 ||
        listen(listener.get(), SOMAXCONN) != 0)
        listener.close();
    return listener;
}

Descriptor connect_to(const HostAddress& host, int port, Seconds limit) {
    const sockaddr_storage address = with_port(host, port);
    Descriptor connection(socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    limit_sending(connection, limit);  // On Linux, it limits `connect` too.
    if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), host.size) != 0) connection.close();
    return connection;
}

Descriptor accept_caller(const Descriptor& listener) {
    return Descriptor(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
}

std::string own_end(int socket) {
    return end_text(socket, getsockname);
}

std::string other_end(int socket) {
    return end_text(socket, getpeername);
}

std::pair<Descriptor, Descriptor> socket_pair() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        throw Error(Exit::unchecked, "cannot make a socket: " + errno_text());
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void limit_sending(const Descriptor& socket, Seconds limit) {
    const timeval time{std::chrono::ceil<std::chrono::seconds>(limit).count(), 0};
    setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &time, sizeof time);
}

void wait_for_input(const std::vector<int>& descriptors, std::chrono::milliseconds limit) {
    std::vector<pollfd> watched;
    watched.reserve(descriptors.size());
    for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN, 0});
    poll(watched.data(), watched.size(), static_cast<int>(limit.count()));
}

void allow_many_descriptors() {
    rlimit limit{};
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace gpuenv::health
