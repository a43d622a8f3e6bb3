#include "checks/patterns.hpp"

#include <fmt/ranges.h>

#include <random>
#include <set>

#include "device/arithmetic.hpp"

namespace gpuenv::probe {

u64 fresh_seed() {
    std::random_device source;
    return static_cast<u64>(source()) << 32U | source();
}

device::Pattern fresh_pattern(const Buffer& buffer) {
    return {buffer.address, fresh_seed(), 0};
}

void fill(const Device& gpu, const Buffer& buffer, const device::Pattern& pattern) {
    gpu.launch("fill_memory", buffer.size / pattern_unit, 0, buffer.address, pattern);
}

Verifier::Verifier(const Device& gpu, const Buffer& spare) : gpu_(gpu) {
    for (const char* kernel : {"verify_memory", "invert_memory"})
        require_to_find_planted_word(kernel, spare.part(0, pattern_unit));
    start_counting();
}

void Verifier::require_to_find_planted_word(const char* kernel, const Buffer& unit) {
    const device::Pattern pattern = fresh_pattern(unit);
    const u64 cell = pattern.seed % device::cells_per_block;
    const u64 wrong_bit = 1ULL << (pattern.seed >> 58U);
    const u64 word = device::cell_at(cell, pattern).low ^ wrong_bit;
    start_counting();
    fill(gpu_, unit, pattern);
    gpu_.upload(unit.part(cell * sizeof(device::Cell), sizeof word), &word);
    queue(kernel, unit, pattern);
    // A real fault here adds to the count, and the check itself will find that.
    if (gpu_.read<device::Mismatches>(mismatches_).front().count == 0) {
        throw StopCheck(Status::failed, "the GPU missed a wrong word that was planted for it, so it verifies nothing",
                        Reason::may_be_shared);
    }
}

void Verifier::start_counting() {
    mismatches_ = gpu_.fresh_results(sizeof(device::Mismatches));
    blocks_ = 0;
}

void Verifier::queue(const char* kernel, const Buffer& buffer, const device::Pattern& pattern) {
    gpu_.launch(kernel, buffer.size / pattern_unit, 0, buffer.address, pattern, mismatches_.address);
    blocks_ += buffer.size / pattern_unit;
}

void Verifier::require_clean(std::string_view context) const {
    const auto found = gpu_.read<device::Mismatches>(mismatches_).front();
    if (found.blocks != blocks_) {
        throw StopCheck(Status::failed, fmt::format("{} of {} blocks answered{}", found.blocks, blocks_, context),
                        Reason::may_be_shared);
    }
    if (found.count == 0) return;
    std::set<u64> others(found.addresses, found.addresses + std::min<u64>(found.count, device::samples_kept));
    others.erase(~found.lowest_inverted);
    throw StopCheck(
        Status::failed,
        fmt::format("{}{} word{} read back wrong{}, first at {:#x} ({}bits {:#x})",
                    found.count >= device::counting_limit ? "at least " : "", found.count, found.count == 1 ? "" : "s",
                    context, ~found.lowest_inverted,
                    others.empty() ? "" : fmt::format("also {:#x}; ", fmt::join(others, ", ")), found.bits));
}

std::size_t sample_size(const Device& gpu, std::size_t wanted) {
    return std::max<std::size_t>(std::min(wanted, gpu.free_memory() / 8) / pattern_unit, 1) * pattern_unit;
}

double best_speed(double bytes, const std::function<double()>& try_once) {
    return bytes / std::min({try_once(), try_once(), try_once()}) / 1e9;
}

double best_copy_speed(const Device& from, const Buffer& source, const Device& to, const Buffer& copy,
                       std::string_view context, const std::function<double()>& timed_copy) {
    Verifier verifier(to, copy);
    return best_speed(static_cast<double>(source.size), [&] {
        const device::Pattern pattern = fresh_pattern(source);
        fill(from, source, pattern);
        const double seconds = timed_copy();
        verifier.verify(copy, pattern);
        verifier.require_clean(context);  // It also waits, so that the next copy cannot overtake it.
        return seconds;
    });
}

}  // namespace gpuenv::probe
