#pragma once

#include <sys/socket.h>

#include "base/files.hpp"
#include "base/time.hpp"

namespace gpuenv::health {

/// An IPv4 or IPv6 address, without its port.
struct HostAddress {
    sockaddr_storage storage{};
    socklen_t size = 0;

    [[nodiscard]] bool is_loopback() const;
};

/// Empty if the name is unknown.
std::vector<HostAddress> resolve_host(const std::string& name);

/// Every interface, unless this host and the one that will call it both have only loopback addresses. Its own do not
/// tell, because Debian gives a host's own name a loopback address.
std::vector<HostAddress> where_to_listen(const std::vector<HostAddress>& own, const std::vector<HostAddress>& caller);

// These give a closed descriptor if they fail.
Descriptor listen_at(const HostAddress& host, int port);
Descriptor connect_to(const HostAddress& host, int port, Seconds limit);
/// It does not wait for a caller.
Descriptor accept_caller(const Descriptor& listener);

/// The address and port of each end of a connection, as both ends spell them.
std::string own_end(int socket);
std::string other_end(int socket);

/// Two ends that are joined to each other. Throws if it fails.
std::pair<Descriptor, Descriptor> socket_pair();

/// Makes a send that the other end does not take fail after this time.
void limit_sending(const Descriptor& socket, Seconds limit);

/// Returns as soon as one of them can be read.
void wait_for_input(const std::vector<int>& descriptors, std::chrono::milliseconds limit);

/// The usual limit of 1,024 is too low for one connection from each task of a large step.
void allow_many_descriptors();

}  // namespace gpuenv::health
