#pragma once

namespace gpuenv::probe {

/// Moves this process to a network of its own that has only loopback, if it is allowed to. NCCL listens on TCP even
/// within one process, and waits for ever on whoever connects, so any user could otherwise make it hang.
void enter_private_network();

/// Gives this process an empty /dev/shm, where the kernel allows that. NCCL needs room there, and any user can fill the
/// machine's. It also gets an /etc/nccl.conf without the settings that it cannot meet. Call it before any thread
/// starts.
void use_private_files();

}  // namespace gpuenv::probe
