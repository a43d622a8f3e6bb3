#pragma once

#include "checks/outcome.hpp"
#include "checks/test_memory.hpp"

namespace gpuenv::probe {

/// A pattern to the host and back.
CheckOutcome check_host_link(const Device& gpu, TestMemory& memory);

/// A pattern straight from one GPU to another.
CheckOutcome check_peer(const Device& from, TestMemory& of_sender, const Device& to, TestMemory& of_receiver);

}  // namespace gpuenv::probe
