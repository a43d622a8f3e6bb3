#include "checks/sm_tests.hpp"

#include <array>

#include "device/tiles.hpp"

namespace gpuenv::probe {
namespace {

using namespace device;

template <u64 (*result_of)(u64)>
u64 expected_of_results(const Task& task) {
    const u64 of_each_thread = sum_of_results<result_of>(task, 0);
    u64 digest = 0;
    for (u32 thread = 0; thread < block_threads; ++thread) digest += share_of(of_each_thread, thread);
    return digest;
}

u64 expected_of_timed(const Task& task) {
    u64 digest = 0;
    for (u32 lane = 0; lane < warp_threads; ++lane) {
        const u64 of_lane = timed_digest(task, lane);
        for (u32 thread = lane; thread < block_threads; thread += warp_threads) digest += share_of(of_lane, thread);
    }
    return digest;
}

u64 expected_of_shared(const Task& task) {
    u64 digest = 0;
    for (u32 i = 0; i < task.rounds; ++i)
        digest += share_of(shared_word(i, task.seed), i) + share_of(~shared_word(i, task.seed), i);
    return digest;
}

template <typename Format>
u64 expected_of_tiles(const Task& task) {
    u64 digest = 0;
    for (u32 round = 0; round < task.rounds; ++round) {
        const Tiles<Format> tiles(task.seed, round);
        std::array<float, tile_size> left{};
        std::array<float, tile_size> right{};
        std::array<float, tile_size> sums{};
        for (u32 i = 0; i < tile_size; ++i) {
            const TileEntries entries = tiles.at(i);
            std::tie(left[i], right[i], sums[i]) = std::tuple(entries.left, entries.right, entries.addend);
        }
        for (std::size_t i = 0; i < tile_size; ++i) {
            const std::size_t row = i / tile_side * tile_side;
            const std::size_t step = i % tile_side * tile_side;
            for (std::size_t column = 0; column < tile_side; ++column)
                sums[row + column] += left[i] * right[step + column];
        }
        for (u32 i = 0; i < tile_size; ++i) digest += share_of(same_bits<u32>(sums[i]), round * tile_size + i);
    }
    return digest * (block_threads / warp_threads);
}

u64 expected_of_cache(const Task& task) {
    return u64{task.rounds} * cache_reads * cells_per_block;
}

/// The time is ample, so that all but the smallest GPUs reach the most rounds.
constexpr SmTest exact(std::string_view check, const char* unit, const char* kernel, u64 (*expected)(const Task&),
                       u32 most_rounds) {
    return {.check = check,
            .unit = unit,
            .kernel = kernel,
            .expected = expected,
            .least_rounds = std::max(most_rounds >> 11U, 2U),
            .most_rounds = most_rounds,
            .seconds = 0.04};
}

constexpr SmTest timed(std::string_view check, const char* unit, const char* kernel, u32 blocks_per_sm = 2) {
    return {.check = check, .unit = unit, .kernel = kernel, .blocks_per_sm = blocks_per_sm, .is_timed = true};
}

using Needs = SmTest::Needs;

constexpr auto sm_tests = std::to_array<SmTest>({
    exact("sm-integer", "integer", "compute_integer", expected_of_results<integer_result>, most_scalar_rounds),
    exact("sm-fp32", "FP32", "compute_fp32", expected_of_results<fp32_result>, most_scalar_rounds),
    exact("sm-fp64", "FP64", "compute_fp64", expected_of_results<fp64_result>, most_scalar_rounds),
    {.check = "sm-shared",
     .unit = "shared memory",
     .kernel = "compute_shared",
     .expected = expected_of_shared,
     .needs = Needs::shared_memory},
    exact("sm-tensor", "FP16", "compute_tensor", expected_of_tiles<HalfTiles>, most_tile_rounds),
    exact("sm-bf16", "BF16", "compute_bf16", expected_of_tiles<Bf16Tiles>, most_tile_rounds),
    // Long enough that the cost of a launch does not count.
    {.check = "sm-speed",
     .unit = "FP32",
     .kernel = "compute_speed_test",
     .expected = expected_of_timed,
     .least_rounds = 16,
     .seconds = 0.0012,
     .blocks_per_sm = 4},
    timed("sm-matrix", "FP16", "compute_dense_fp16"),
    timed("sm-matrix", "BF16", "compute_dense_bf16"),
    timed("sm-matrix", "TF32", "compute_dense_tf32"),
    timed("sm-matrix", "INT8", "compute_dense_int8"),
    timed("sm-matrix", "FP64", "compute_dense_fp64"),
    timed("sm-matrix", "FP8", "compute_dense_fp8"),
    timed("sm-math", "halves and conversions", "compute_halves"),
    timed("sm-math", "special functions", "compute_special"),
    timed("sm-exchange", "shuffles", "compute_shuffles"),
    {"sm-exchange", "atomics", "compute_atomics"},
    timed("sm-registers", "registers", "compute_registers", 1),
    {.check = "cache", .unit = "L1", .kernel = "compute_l1", .expected = expected_of_cache, .needs = Needs::l1_table},
    {.check = "cache", .unit = "L2", .kernel = "compute_l2", .expected = expected_of_cache, .needs = Needs::l2_table},
});

}  // namespace

std::span<const SmTest> all_sm_tests() {
    return sm_tests;
}

}  // namespace gpuenv::probe
