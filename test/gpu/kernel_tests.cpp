#include <fmt/format.h>

#include "checks/compute.hpp"
#include "checks/patterns.hpp"
#include "gpu_test.hpp"

namespace gpuenv::probe {
namespace {

constexpr u64 test_seed = 0x5EED;

/// What the kernel says of `buffer`. Empty if it finds nothing.
std::string complaint_about(const Device& gpu, const Buffer& buffer, bool inverse = false) {
    const Verifier verifier(gpu);
    verifier.verify(buffer, buffer, test_seed, inverse);
    try {
        verifier.require_clean();
        return "";
    } catch (const StopCheck& stop) {
        return stop.what();
    }
}

Buffer part_of(const Buffer& buffer, std::size_t offset, std::size_t size) {
    return {buffer.address + offset, size, buffer.owner};
}

bool finds_flipped_bit(const Device& gpu, const Buffer& buffer, std::size_t word, unsigned bit) {
    fill(gpu, buffer, test_seed);
    const Buffer place = part_of(buffer, word * sizeof(u64), sizeof(u64));
    const u64 flipped = gpu.read<u64>(place).front() ^ 1ULL << bit;
    gpu.upload(place, &flipped);
    return complaint_about(gpu, buffer) ==
           fmt::format("1 word read back wrong, first at {:#x} (bits {:#x})", place.address, 1ULL << bit);
}

bool finds_misplaced_block(const Device& gpu, const Buffer& buffer) {
    fill(gpu, buffer, test_seed);
    const Buffer place = part_of(buffer, pattern_unit, pattern_unit);
    const auto other = gpu.read<u64>(part_of(buffer, 0, pattern_unit));
    gpu.upload(place, other.data());
    return complaint_about(gpu, buffer)
        .starts_with(fmt::format("{} words read back wrong, first at {:#x}", other.size(), place.address));
}

}  // namespace

Exit run_kernel_tests(const Device& gpu) {
    // Over 4 GiB where there is room, so that a 32-bit index would show.
    const Buffer buffer = gpu.allocate(sample_size(gpu, std::size_t{5} << 30U));
    const std::size_t words = buffer.size / sizeof(u64);
    Exit verdict = Exit::fine;
    const auto expect = [&](bool passed, std::string_view behaviour) {
        fmt::print("  {}  {}\n", passed ? "passed" : "FAILED", behaviour);
        if (!passed) verdict = Exit::problem;
    };
    fill(gpu, buffer, test_seed);
    expect(complaint_about(gpu, buffer).empty(), "sound memory reads back right");
    expect(complaint_about(gpu, buffer, true).ends_with("bits 0xffffffffffffffff)"),
           "the inverse differs in every bit");
    expect(finds_flipped_bit(gpu, buffer, 0, 0), "a bit flipped in the first word is found, with its address");
    expect(finds_flipped_bit(gpu, buffer, words / 2 + 77, 31),
           "a bit flipped in the middle is found, with its address");
    expect(finds_flipped_bit(gpu, buffer, words - 1, 63), "a bit flipped in the last word is found, with its address");
    expect(finds_misplaced_block(gpu, buffer), "data that belongs at another address is found");

    // A wrong expected answer would only warn in a prolog, so here many seeds must pass.
    for (const auto& [unit, name] : {std::pair{Unit::integer, "integer"},
                                     {Unit::fp32, "FP32"},
                                     {Unit::fp64, "FP64"},
                                     {Unit::shared, "shared memory"},
                                     {Unit::tensor, "tensor"},
                                     {Unit::bf16, "BF16"}}) {
        try {
            bool exact = true;
            for (u32 run = 0; run < 20; ++run)
                exact = exact && KnownAnswer(gpu, unit, run == 0 ? 32 : 1).run(2).status == Status::passed;
            expect(exact, fmt::format("every SM agrees with the host's {} answers for 20 seeds", name));
        } catch (const StopCheck& stop) {
            if (stop.status() != Status::skipped) expect(false, stop.what());
            if (stop.status() == Status::skipped) fmt::print("  skipped {}: {}\n", name, stop.what());
            if (stop.cause() == Cause::could_not_run) verdict = graver(verdict, Exit::unchecked);
        }
    }
    return verdict;
}

}  // namespace gpuenv::probe
