#pragma once

// NCCL has no call that tells which network it chose. Only its log does.

#include "env/environment.hpp"

namespace gpuenv::health {

struct Network {
    std::string name{};      ///< NCCL's, such as "IB" or "Socket". Empty if the log does not say.
    std::string provider{};  ///< libfabric's, such as "efa", if the network is its plugin.

    [[nodiscard]] bool is_tcp() const;
    /// "AWS Libfabric (provider efa)"
    [[nodiscard]] std::string title() const;
};

/// Makes NCCL log its choice on standard output, whatever the user's variables and nccl.conf say.
void log_network_choice(Environment& environment);

Network read_network(std::string_view log);

/// The lines of such a log that the user's own NCCL_DEBUG asks for.
Strings wanted_log_lines(std::string_view log, const Environment& user);

}  // namespace gpuenv::health
