#include "checks/compute.hpp"

#include <fmt/ranges.h>

#include <set>

#include "base/time.hpp"
#include "checks/patterns.hpp"
#include "device/arithmetic.hpp"

namespace gpuenv::probe {
namespace {

using namespace device;

constexpr u32 base_rounds = 128;

u64 sum_over_threads(u64 (*digest)(u32, u64, u32), u64 seed, u32 rounds) {
    u64 sum = 0;
    for (u32 thread = 0; thread < block_threads; ++thread) sum += digest(thread, seed, rounds);
    return sum;
}

u64 expected_of_shared(u64 seed, u32 words) {
    u64 sum = 0;
    for (u32 i = 0; i < words; ++i) sum += share_of(shared_word(i, seed), i) + share_of(~shared_word(i, seed), i);
    return sum;
}

/// In whole numbers. The sum of all products of two sets of tiles is the product of the two sums.
template <typename Tiles>
u64 expected_of_tensor(u64 seed, u32 batches) {
    u64 sum = 0;
    for (u32 batch = 0; batch < batches; ++batch) {
        std::array<std::array<int, tile_size>, 2> sums{};
        for (u32 i = 0; i < 2 * tiles * tile_size; ++i)
            sums[i / (tiles * tile_size)][i % tile_size] += tile_entry<Tiles>(i, batch, seed);
        for (u32 i = 0; i < tile_size; ++i) {
            int entry = 0;
            for (u32 k = 0; k < tile_side; ++k)
                entry += sums[0][i / tile_side * tile_side + k] * sums[1][k * tile_side + i % tile_side];
            sum += share_of(same_bits<u32>(static_cast<float>(entry * static_cast<int>(Tiles::passes))),
                            batch * tile_size + i);
        }
    }
    return sum * (block_threads / warp_threads);
}

}  // namespace

KnownAnswer::KnownAnswer(const Device& gpu, Unit unit, u32 effort) : gpu_(gpu), seed_(fresh_seed()) {
    const auto use_rounds = [&](const char* kernel, u64 (*digest)(u32, u64, u32)) {
        kernel_ = kernel;
        amount_ = base_rounds * effort;
        expected_ = sum_over_threads(digest, seed_, amount_);
    };
    switch (unit) {
        case Unit::integer:
            use_rounds("compute_integer", integer_digest);
            break;
        case Unit::fp32:
            use_rounds("compute_fp32", fp32_digest);
            break;
        case Unit::fp64:
            use_rounds("compute_fp64", fp64_digest);
            break;
        case Unit::shared: {
            kernel_ = "compute_shared";
            const int usual = gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
            const int most = std::max(usual, gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
            if (most > usual) {
                gpu.cuda().must(gpu.cuda().cuFuncSetAttribute, gpu.kernel(kernel_),
                                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most);
            }
            shared_bytes_ = static_cast<u32>(most);
            amount_ = shared_bytes_ / static_cast<u32>(sizeof(u32));
            expected_ = expected_of_shared(seed_, amount_);
            break;
        }
        case Unit::tensor:
            if (gpu.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) < 7) {
                throw StopCheck(Status::skipped, "this GPU has no tensor cores");
            }
            kernel_ = "compute_tensor";
            amount_ = 2 * effort;
            expected_ = expected_of_tensor<HalfTiles>(seed_, amount_);
            break;
        case Unit::bf16:
            if (gpu.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) < 8) {
                throw StopCheck(Status::skipped, "this GPU has no BF16 tensor cores");
            }
            kernel_ = "compute_bf16";
            amount_ = 2 * effort;
            expected_ = expected_of_tensor<Bf16Tiles>(seed_, amount_);
            break;
    }
}

std::vector<Answer> KnownAnswer::collect(std::size_t blocks) const {
    const Buffer answers = gpu_.allocate(blocks * sizeof(Answer));
    gpu_.clear(answers);
    gpu_.launch(kernel_, blocks, shared_bytes_, answers.address, seed_, amount_);
    return gpu_.read<Answer>(answers);
}

CheckOutcome KnownAnswer::run(u32 blocks_per_sm) const {
    const auto sm_count = static_cast<std::size_t>(gpu_.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    std::set<u64> answered;
    std::set<u64> wrong;
    std::set<u64> digests;
    // Nothing assigns a block to an SM, so there are more blocks each time until all have had one.
    for (std::size_t factor = 1; factor <= 64 && answered.size() < sm_count; factor *= 4) {
        for (const Answer& answer : collect(sm_count * blocks_per_sm * factor)) {
            answered.insert(answer.sm);
            digests.insert(answer.digest);
            if (answer.digest != expected_) wrong.insert(answer.sm);
        }
    }
    if (!wrong.empty() && digests.size() == 1) {
        return {Status::warned,
                "every SM gave the same unexpected answer, so the fault is probably in this check or its compiler",
                {},
                Cause::could_not_run};
    }
    if (!wrong.empty()) {
        throw StopCheck(Status::failed, fmt::format("wrong answer from {} of {} SMs: SM {}", wrong.size(), sm_count,
                                                    excerpt(fmt::format("{}", fmt::join(wrong, ", ")), 60)));
    }
    const bool all = answered.size() >= sm_count;
    return {all ? Status::passed : Status::warned,
            fmt::format("correct on {}{} of {} SMs", all ? "" : "only ", answered.size(), sm_count),
            {{"sms", static_cast<double>(answered.size())}}};
}

CheckOutcome check_unit(const Device& gpu, Unit unit) {
    return KnownAnswer(gpu, unit, 1).run(2);
}

CheckOutcome check_arithmetic_speed(const Device& gpu) {
    const std::size_t blocks = 4 * static_cast<std::size_t>(gpu.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    const Buffer answers = gpu.allocate(blocks * sizeof(Answer));
    u32 rounds = base_rounds;
    const u64 seed = fresh_seed();
    const auto launch = [&] { gpu.launch("compute_fp32", blocks, 0, answers.address, seed, rounds); };
    // Long enough that the cost of a launch does not count, on a GPU of any speed. The first launch may load the
    // kernel.
    gpu.time(launch);
    for (; rounds < base_rounds << 10U; rounds *= 4) {
        const Stopwatch watch;
        gpu.time(launch);
        if (watch.elapsed() > std::chrono::microseconds(500)) break;
    }
    constexpr double operations_per_round = 4;  // Two fused multiply-adds.
    const double gflops =
        best_speed(gpu, operations_per_round * rounds * static_cast<double>(blocks * block_threads), launch);
    return {Status::passed, fmt::format("the FP32 test runs at {:.0f} GFLOPS", gflops), {{"gflops", gflops}}};
}

}  // namespace gpuenv::probe
