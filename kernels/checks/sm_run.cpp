#include "checks/sm_run.hpp"

namespace gpuenv::probe {
namespace {

constexpr std::size_t largest_l1 = std::size_t{256} << 10U;
// A launch that is too short for the timer says little about a longer one.
constexpr double most_growth = 64;

}  // namespace

SmRun::SmRun(const Device& gpu, TestMemory& memory, const SmTest& test) : gpu_(gpu), test_(test) {
    using Needs = SmTest::Needs;
    if (test.needs == Needs::l1_table) table_ = memory.samples(largest_l1).first;
    if (test.needs == Needs::l2_table)
        table_ = memory.samples(static_cast<std::size_t>(gpu.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE))).first;
    if (test.needs == Needs::shared_memory) {
        const int usual = gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
        const int most = std::max(usual, gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
        if (most > usual) {
            gpu.cuda().must(gpu.cuda().cuFuncSetAttribute, gpu.kernel(test.kernel),
                            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most);
        }
        shared_bytes_ = static_cast<u32>(most);
        test_.least_rounds = test_.most_rounds = shared_bytes_ / static_cast<u32>(sizeof(u32));
    }
    rounds_ = test_.least_rounds;
}

device::Task SmRun::task(u64 seed, u32 rounds) const {
    return {.seed = seed,
            .rounds = rounds,
            .table_chunks = static_cast<u32>(table_.size / pattern_unit),
            .table = reinterpret_cast<const device::Cell*>(table_.address)};
}

void SmRun::fill_table(u64 seed) const {
    if (table_.size > 0) fill(gpu_, table_, {table_.address, seed, 0});
}

std::vector<device::Answer> SmRun::launch(const device::Task& task, const std::function<void()>& meanwhile) {
    const Buffer answers = gpu_.fresh_results(blocks() * sizeof(device::Answer));
    gpu_.launch(test_.kernel, blocks(), shared_bytes_, answers.address, task);
    meanwhile();
    return gpu_.read<device::Answer>(answers);
}

SmAnswers SmRun::repeat() {
    const device::Task next = task(fresh_seed(), rounds_);
    fill_table(next.seed);
    std::optional<u64> expected;
    SmAnswers answers(launch(next, [&] {
        if (test_.expected != nullptr) expected = test_.expected(next);
    }));
    answers.require_right(expected, gpu_.sm_count(), test_.needs == SmTest::Needs::l2_table);
    return answers;
}

SmAnswers SmRun::calibrate() {
    while (true) {
        SmAnswers answers = repeat();
        if (answers.sms_reached() < gpu_.sm_count()) {
            if (test_.blocks_per_sm * crowding_ * 4 > most_blocks_per_sm) return answers;
            crowding_ *= 4;
            rounds_ = std::max(test_.least_rounds, rounds_ / 4);
            continue;
        }
        const double growth = std::min(test_.seconds / std::max(answers.seconds() * crowding_, 1e-9), most_growth);
        if (growth < 2 || rounds_ == test_.most_rounds) return answers;
        rounds_ = static_cast<u32>(std::min<double>(rounds_ * growth, test_.most_rounds));
    }
}

}  // namespace gpuenv::probe
