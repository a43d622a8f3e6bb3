#pragma once

#include "api/device.hpp"
#include "checks/outcome.hpp"

namespace gpuenv::probe {

/// A pattern to the host and back.
CheckOutcome check_host_link(const Device& gpu);

/// A pattern straight from one GPU to another.
CheckOutcome check_peer(const Device& from, const Device& to);

}  // namespace gpuenv::probe
