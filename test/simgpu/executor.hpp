#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "lane_fault.hpp"

namespace simgpu {

/// The bytes of each.
using Parameters = std::vector<std::string>;

/// One of the real kernels, compiled for the CPU.
struct Kernel {
    const char* name;
    Parameters (*copy_parameters)(void** parameters);
    void (*run_thread)(const Parameters& parameters);
    bool has_barriers;
    std::size_t bytes_per_block;  ///< Its memory traffic. Zero for the test of an SM.
    unsigned most_threads;
};

const Kernel* find_kernel(std::string_view name);

/// What becomes of a block on one SM.
struct Sm {
    unsigned number = 0;
    bool is_silent = false;
    bool is_broken = false;  ///< It gets a wrong bit in this kernel.
    const LaneFault* fault = nullptr;
    unsigned long long nanoseconds = 0;
};

struct Launch {
    unsigned blocks;
    unsigned threads;
    unsigned shared_bytes;
    Parameters parameters;
};

/// Runs every thread of every block. False if one went outside its memory.
bool execute(const Kernel& kernel, const Launch& launch, const std::function<Sm(unsigned block)>& sm_of);

}  // namespace simgpu
