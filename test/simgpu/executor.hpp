#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace simgpu {

/// The bytes of each.
using Parameters = std::vector<std::string>;

/// One of the real kernels, compiled for the CPU.
struct Kernel {
    const char* name;
    Parameters (*copy_parameters)(void** parameters);
    void (*run_thread)(const Parameters& parameters);
    bool has_barriers;
    std::size_t bytes_per_block;
    unsigned most_threads;
};

const Kernel* find_kernel(std::string_view name);

struct Launch {
    int gpu;
    unsigned blocks;
    unsigned threads;
    unsigned shared_bytes;
    Parameters parameters;
    bool faults_show = true;
};

/// Runs every thread of every block. False if one went outside its memory.
bool execute(const Kernel& kernel, const Launch& launch);

}  // namespace simgpu
