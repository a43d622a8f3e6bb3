#pragma once

#include "base/files.hpp"
#include "checks/outcome.hpp"

namespace gpuenv::probe {

/// A port of an InfiniBand, RoCE or EFA card. Whether it should be up, and at which rate, only its history tells.
struct Port {
    std::string name;  ///< "mlx5_0/1"
    Path directory;
};

std::vector<Port> list_ports();
CheckOutcome check_port_state(const Port& port);
CheckOutcome check_port_errors(const Port& port);

}  // namespace gpuenv::probe
