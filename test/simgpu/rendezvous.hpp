#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace simgpu {

using Words = std::vector<std::uint32_t>;

/// What an id holds: where rank 0 listens, and a random number without which it turns a rank away.
struct Ticket {
    int port;
    std::uint32_t magic;
};

Ticket new_ticket(int port);

/// Makes this process listen for the ranks, and returns the port. With 0, the kernel chooses it.
int open_root(int port);

/// The processes of one communicator, joined through rank 0 on loopback. Like NCCL, it waits for ever for a rank.
class Rendezvous {
public:
    /// This process has `own_ranks` ranks in a row. Rank 0 must be in the process that called `open_root`.
    Rendezvous(Ticket ticket, int first_rank, int own_ranks, int ranks);

    [[nodiscard]] int own_ranks() const { return own_ranks_; }
    /// Every process's words, in rank order. Throws if one has gone.
    [[nodiscard]] std::vector<Words> share(const Words& own) const;

private:
    int own_ranks_;
    int root_ = -1;                         ///< The socket to rank 0, in the other processes.
    std::map<std::uint32_t, int> sockets_;  ///< In rank 0's process: those to the others, by their first rank.
};

}  // namespace simgpu
