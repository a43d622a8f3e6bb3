#include <fmt/format.h>

#include "checks/sm_run.hpp"
#include "gpu_test.hpp"

namespace gpuenv::probe {
namespace {

class KernelTrial {
public:
    KernelTrial(const Device& gpu, TestMemory& memory, const SmTest& test)
        : gpu_(gpu), test_(test), run_(gpu, memory, test) {}

    std::string agree_with_reference(bool is_small) {
        const int seeds = is_small ? 1 : 20;
        try {
            const SmAnswers answers = is_small ? run_.repeat() : run_.calibrate();
            for (int seed = 1; seed < seeds; ++seed) run_.repeat();
            insist(is_small || answers.sms_reached() == gpu_.sm_count(), "some SMs had no block");
            return fmt::format("{} seeds, {} rounds of {} blocks in {:.2f} ms, {} slow SMs", seeds, run_.rounds(),
                               run_.blocks(), answers.seconds() * 1e3, answers.slow_sms().size());
        } catch (const StopCheck& stop) {
            if (stop.status() == Status::skipped || gpu_.has_crashed()) throw;
            throw StopCheck(stop.status(), fmt::format("{}; {}", stop.what(), first_mismatch()));
        }
    }

    /// SMs that all ignore their operands would agree too.
    std::string notice_corruption() {
        const device::Task task = run_.task(fresh_seed(), run_.rounds());
        run_.fill_table(task.seed);
        const u64 sound = run_.launch(task).front().digest;
        insist(run_.launch(task).front().digest == sound, "the same operands gave two answers");
        const device::Task changed = run_.task(task.seed ^ 1U, task.rounds);
        insist(run_.launch(changed).front().digest != sound, fmt::format("other operands also gave {:#x}", sound));
        return "";
    }

private:
    /// The digest of the first block that is wrong, with the reference's. Nothing if all are right.
    std::optional<std::string> mismatch_in(const device::Task& task) {
        run_.fill_table(task.seed);
        const std::vector<device::Answer> answers = run_.launch(task);
        const u64 wanted = test_.expected != nullptr ? test_.expected(task) : answers.front().digest;
        const auto* wrong = find_first(answers, [&](const device::Answer& answer) { return answer.digest != wanted; });
        if (wrong == nullptr) return std::nullopt;
        return fmt::format("with seed {:#x} and {} rounds, SM {} has {:#x}, and {} has {:#x}", task.seed, task.rounds,
                           wrong->sm, wrong->digest, test_.expected != nullptr ? "the host" : "the first block",
                           wanted);
    }

    /// The seed and the round give the operands.
    std::string first_mismatch() {
        const u64 seed = fresh_seed();
        u32 wrong_rounds = run_.rounds();
        auto found = mismatch_in(run_.task(seed, wrong_rounds));
        for (u32 right_rounds = 0; found && wrong_rounds - right_rounds > 1;) {
            const u32 middle = (right_rounds + wrong_rounds) / 2;
            const auto earlier = mismatch_in(run_.task(seed, middle));
            (earlier ? wrong_rounds : right_rounds) = middle;
            if (earlier) found = earlier;
        }
        return found.value_or("another seed gave the right answer");
    }

    const Device& gpu_;
    const SmTest& test_;
    SmRun run_;
};

}  // namespace

void test_sm_kernels(const Device& gpu, TestMemory& memory, bool is_small, Findings& findings) {
    for (const SmTest& test : all_sm_tests()) {
        const std::string name = fmt::format("{} ({})", test.check, test.unit);
        const auto with_trial = [&](const auto& work) {
            if (!gpu.has_kernel(test.kernel)) throw StopCheck(Status::skipped, "this GPU has no such unit");
            KernelTrial trial(gpu, memory, test);
            return work(trial);
        };
        findings.test(
            gpu, name + (test.expected != nullptr ? " agrees with the host" : " is the same on every SM"),
            [&] { return with_trial([&](KernelTrial& trial) { return trial.agree_with_reference(is_small); }); });
        if (gpu.has_crashed()) fail("{} has crashed, and no later kernel can run in its process", test.kernel);
        findings.test(gpu, name + " notices a changed operand",
                      [&] { return with_trial([](KernelTrial& trial) { return trial.notice_corruption(); }); });
    }
}

}  // namespace gpuenv::probe
