#pragma once

// Blocking TCP on 127.0.0.1. Each function throws if it fails. Sockets last as long as the process.

#include <netinet/in.h>

#include <cstddef>

namespace simgpu {

/// With 0, the kernel chooses the port.
int listen_on_loopback(int port);
sockaddr_in address_of(int socket);
/// Like NCCL, it tries a refused connection again for a while.
int connect_on_loopback(int port);
void send_bytes(int socket, const void* bytes, std::size_t size);
void receive_bytes(int socket, void* bytes, std::size_t size);

}  // namespace simgpu
