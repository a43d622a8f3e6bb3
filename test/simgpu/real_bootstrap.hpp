#pragma once

// The part of the real NCCL 2.21.5 that needs no GPU: making an id, and the thread that waits for its ranks.

#include <nccl.h>

#include <string>

namespace simgpu {

/// An id from the library in `file`. Throws if it gives none.
ncclUniqueId real_unique_id(const std::string& file);

/// Does for `count` ranks what the real ncclCommInitRank does first. The real root answers only when every rank of
/// the communicator has come with the id's random number. Throws if the root is not on loopback.
void check_in_with_real_root(const ncclUniqueId& id, int first_rank, int count, int ranks);

}  // namespace simgpu
