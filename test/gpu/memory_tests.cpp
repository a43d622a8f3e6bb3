#include <fmt/format.h>

#include "checks/active.hpp"
#include "device/arithmetic.hpp"
#include "gpu_test.hpp"
#include "probe/reporter.hpp"

namespace gpuenv::probe {
namespace {

/// Fills `buffer`, lets `damage` change it, and requires that what the verifier then says starts with `complaint`.
std::string require_complaint(const Device& gpu, const Buffer& buffer, const std::string& complaint,
                              const std::function<void(device::Pattern&)>& damage) {
    for (const auto verify : {&Verifier::verify, &Verifier::verify_and_invert}) {
        Verifier verifier(gpu, buffer);
        device::Pattern pattern = fresh_pattern(buffer);
        fill(gpu, buffer, pattern);
        damage(pattern);
        (verifier.*verify)(buffer, pattern);
        const CheckOutcome said = outcome_of([&] {
            verifier.require_clean();
            return CheckOutcome{Status::passed, "nothing"};
        });
        insist(mentions(said.message, complaint),
               fmt::format(R"(it said "{}", and not "{}")", said.message, complaint));
    }
    return "";
}

std::string flip_bit(const Device& gpu, const Buffer& buffer, std::size_t word, unsigned bit) {
    const Buffer place = buffer.part(word * sizeof(u64), sizeof(u64));
    const auto complaint =
        fmt::format("1 word read back wrong, first at {:#x} (bits {:#x})", place.address, 1ULL << bit);
    return require_complaint(gpu, buffer, complaint, [&](auto&) {
        const u64 flipped = gpu.read<u64>(place).front() ^ 1ULL << bit;
        gpu.upload(place, &flipped);
        gpu.wait();
    });
}

std::string misplace_block(const Device& gpu, const Buffer& buffer) {
    const Buffer place = buffer.part(pattern_unit, pattern_unit);
    const auto complaint =
        fmt::format("{} words read back wrong, first at {:#x}", pattern_unit / sizeof(u64), place.address);
    return require_complaint(gpu, buffer, complaint, [&](auto&) {
        const auto other = gpu.read<u64>(buffer.part(0, pattern_unit));
        gpu.upload(place, other.data());
        gpu.wait();
    });
}

std::string compare_with_host(const Device& gpu, const Buffer& buffer) {
    const device::Pattern pattern = fresh_pattern(buffer);
    fill(gpu, buffer, pattern);
    const std::size_t last_unit = buffer.size - pattern_unit;
    u64 index = last_unit / sizeof(device::Cell);
    for (const device::Cell& got : gpu.read<device::Cell>(buffer.part(last_unit, pattern_unit))) {
        const device::Cell wanted = device::cell_at(index, pattern);
        insist(got.low == wanted.low && got.high == wanted.high,
               fmt::format("cell {} is {:#x} {:#x}, and not {:#x} {:#x}", index, got.low, got.high, wanted.low,
                           wanted.high));
        ++index;
    }
    return "";
}

}  // namespace

void test_memory_kernels(const Device& gpu, TestMemory& memory, bool is_small, Findings& findings) {
    const bool takes_all = !is_small && gpu.attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) == 0;
    const std::vector<Buffer> all = takes_all ? memory.all() : std::vector<Buffer>();
    // Over 4 GiB where there is room, so that a 32-bit index would show.
    const Buffer buffer = takes_all ? all.front() : memory.samples(4 * pattern_unit).first;
    const std::size_t words = buffer.size / sizeof(u64);
    findings.test(gpu, "the pattern is the host's", [&] { return compare_with_host(gpu, buffer); });
    findings.test(gpu, "sound memory reads back right", [&] {
        return fmt::format("{:.0f} GB/s", run_sweep(gpu, takes_all ? all : std::vector{buffer}).gb_per_s());
    });
    findings.test(gpu, "the inverse differs in every bit", [&] {
        return require_complaint(gpu, buffer, "bits 0xffffffffffffffff)", [](auto& pattern) { pattern.mask = ~0ULL; });
    });
    findings.test(gpu, "a bit flipped in the first word is found, with its address",
                  [&] { return flip_bit(gpu, buffer, 0, 0); });
    findings.test(gpu, "a bit flipped in the middle is found, with its address",
                  [&] { return flip_bit(gpu, buffer, words / 2 + 77, 31); });
    findings.test(gpu, "a bit flipped in the last word is found, with its address",
                  [&] { return flip_bit(gpu, buffer, words - 1, 63); });
    findings.test(gpu, "data that belongs at another address is found", [&] { return misplace_block(gpu, buffer); });
}

}  // namespace gpuenv::probe
