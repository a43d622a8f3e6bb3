#pragma once

// What the kernels and the host agree on.

#ifdef __CUDACC__
#define GPUENV_ANYWHERE __host__ __device__ inline
#else
#define GPUENV_ANYWHERE inline
#endif

namespace gpuenv::device {

using u32 = unsigned;
using u64 = unsigned long long;  // The type that CUDA's atomics take.

constexpr u32 block_threads = 256;

/// One 16-byte access, the widest that every GPU has.
struct alignas(16) Cell {
    u64 low;
    u64 high;
};

/// Each thread has this many accesses in flight, which is what fills the memory bus.
constexpr u32 cells_per_thread = 4;
constexpr u32 cells_per_block = block_threads * cells_per_thread;

struct Pattern {
    u64 origin;  ///< The address that the first cell's value derives from. A copy is verified with its source's.
    u64 seed;
    u64 mask;  ///< All ones for the inverse.
};

constexpr u32 samples_kept = 4;
/// Past this many wrong words the counting stops, so that dead memory does not take minutes.
constexpr u64 counting_limit = 1U << 20U;

struct Mismatches {
    u64 blocks;  ///< How many have looked.
    u64 count;
    u64 lowest_inverted;          ///< The lowest wrong address, inverted so that zeros mean "none".
    u64 bits;                     ///< Every bit that was wrong in some word.
    u64 addresses[samples_kept];  // NOLINT(modernize-avoid-c-arrays): std::array is not for device code.
};

/// What every block of an SM's test is to do.
struct Task {
    u64 seed;
    u32 rounds;
    u32 table_chunks;   ///< In units of `cells_per_block`.
    const Cell* table;  ///< For the caches: memory that is filled from `seed`.
};

/// What one block came to, and where it ran.
struct Answer {
    u64 digest;
    u64 nanoseconds;
    u32 sm;
    u32 is_given;
};

// The most rounds that the host works out. Each lane then meets about 2^15 pairs of operands, which finds one that is
// wrong on 1 pair in 4,096 more than 999 times in 1,000.
constexpr u32 most_scalar_rounds = 1U << 15U;
constexpr u32 most_tile_rounds = 1U << 12U;

constexpr u32 warp_threads = 32;
constexpr u32 tile_side = 16;
constexpr u32 tile_size = tile_side * tile_side;

/// How often the test of a cache reads each cell in a row. Only the first read can miss.
constexpr u32 cache_reads = 4;

}  // namespace gpuenv::device
