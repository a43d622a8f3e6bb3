// How many faults of one lane change the answer of the real kernels. `mutation_score SEED` prints a line for each unit:
// its name, then how many were found and how many tried, first of stuck bits and then of lanes that are rarely wrong.
#include <algorithm>
#include <array>
#include <iostream>
#include <random>

#include "device/layout.hpp"
#include "executor.hpp"

namespace {

using namespace gpuenv::device;
using namespace simgpu;

struct Target {
    const char* name;
    MultiplyUnit unit;
    const char* kernel;
    unsigned factor_bits, sum_bits;
    u32 rounds;  ///< On a real GPU.
};

constexpr std::array targets{Target{"FP32", MultiplyUnit::fp32, "compute_fp32", 32, 32, most_scalar_rounds},
                             Target{"FP64", MultiplyUnit::fp64, "compute_fp64", 64, 64, most_scalar_rounds},
                             Target{"FP16", MultiplyUnit::fp16, "compute_tensor", 16, 32, most_tile_rounds},
                             Target{"BF16", MultiplyUnit::bf16, "compute_bf16", 16, 32, most_tile_rounds}};

u64 digest_of(const Target& target, Task task, const LaneFault& fault) {
    Answer answer{};
    Answer* answers = &answer;
    std::array<void*, 2> parameters{&answers, &task};
    const Kernel& kernel = *find_kernel(target.kernel);
    execute(kernel, {1, block_threads, 0, kernel.copy_parameters(parameters.data())},
            [&](unsigned) { return Sm{.fault = &fault}; });
    return answer.digest;
}

/// A real GPU's rounds start with these, so it finds whatever they do.
void score_stuck_bits(const Target& target, u64 seed) {
    const Task task{seed, target.rounds / 256, 0, nullptr};
    const u64 sound = digest_of(target, task, {});
    int found = 0;
    int tried = 0;
    for (const char port : {'a', 'b', 'c', 'd'}) {
        for (unsigned bit = 0; bit < (port < 'c' ? target.factor_bits : target.sum_bits); ++bit) {
            for (const bool value : {false, true}) {
                ++tried;
                found += digest_of(target, task, {target.unit, port, bit, value}) != sound ? 1 : 0;
            }
        }
    }
    std::cout << ' ' << found << ' ' << tried;
}

/// Such a lane is found if it meets one of its pairs, since every result goes into the digest.
void score_rare_faults(const Target& target, std::mt19937_64& random) {
    constexpr int tried = 2000;
    std::vector<std::pair<u64, u64>> stream;
    const auto record = [&](u64 a, u64 b) {
        stream.emplace_back(a, b);
        return false;
    };
    digest_of(target, {random(), target.rounds, 0, nullptr}, {.unit = target.unit, .is_wrong_on = record});
    int found = 0;
    for (int lane = 0; lane < tried; ++lane) {
        const auto is_wrong = [which = random()](auto pair) { return is_rare_pair(pair.first, pair.second, which); };
        found += std::ranges::any_of(stream, is_wrong) ? 1 : 0;
    }
    std::cout << ' ' << found << ' ' << tried;
}

}  // namespace

int main(int count, char** arguments) {
    if (count != 2) return 2;
    std::mt19937_64 random(std::strtoull(arguments[1], nullptr, 10));
    for (const Target& target : targets) {
        std::cout << target.name;
        score_stuck_bits(target, random());
        score_rare_faults(target, random);
        std::cout << '\n';
    }
}
