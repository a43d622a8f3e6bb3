#include "gate/resume_rules.hpp"
#include "support.hpp"

namespace {

using namespace gpuenv;
using gate::AutoResume;

constexpr UnixTime drained_at = 1000 * one_day;

health::Logbook drained_for(std::set<std::string> checks) {
    health::Logbook logbook;
    logbook.gpus["GPU-a"] = logbook.gpus["GPU-b"] = {};
    logbook.drains.push_back({drained_at, "gpuenv: GPU 0 (GPU-a) ecc: 2 errors", std::move(checks), {"GPU-a"}});
    return logbook;
}

AutoResume judged(const health::Logbook& logbook, const char* boot = "second boot") {
    return gate::judge_auto_resume(logbook.drains.back(), logbook, boot, drained_at + one_day);
}

}  // namespace

TEST_CASE("a drain is the gate's only with the reason that it wrote, and Slurm's own notes") {
    health::Logbook logbook = drained_for({"ecc"});
    const std::string reason = logbook.drains[0].reason;
    for (const char* note : {"", " : reboot issued", " : reboot issued : Not responding"})
        CHECK(gate::is_gates_drain(reason + note, logbook));
    for (const char* note : {", RMA", " : RMA", " : RMA : reboot issued"})
        CHECK_FALSE(gate::is_gates_drain(reason + note, logbook));
    logbook.drains[0].resumed = drained_at + 1;
    CHECK_FALSE(gate::is_gates_drain(reason, logbook));
}

TEST_CASE("with no drain on record, a reason must have the gate's form") {
    for (const char* reason : {"gpuenv: GPU 3 is missing: lost", "gpuenv: GPUs 0,1 nccl: hung", "gpuenv: driver: none",
                               "gpuenv: GPU 2 (GPU-3f9a61c0) memory: 3 words"})
        CHECK(gate::is_gates_drain(reason, {}));
    for (const char* reason : {"", "gpuenv: ", "gpuenv: : ", "gpuenv: driver", "gpuenv: new driver: wait",
                               "gpuenv: note: mine", "ecc: 2 errors"})
        CHECK_FALSE(gate::is_gates_drain(reason, {}));
}

TEST_CASE("no check that runs a computation lets the health check resume a node") {
    for (const Check& check : all_checks) {
        INFO(check.id);
        if (check.level > Level::passive && check.id != "context")
            CHECK(judged(drained_for({"ecc", std::string(check.id)})) == AutoResume::lasting_fault);
    }
    for (const char* id : {"ecc-sram", "throttle", "from-a-later-release"})
        CHECK(judged(drained_for({id})) == AutoResume::lasting_fault);
    for (const char* id : {"ecc", "remap", "recovery", "present", "xid"})
        CHECK(judged(drained_for({id})) == AutoResume::allowed);
}

TEST_CASE("an Xid needs a reboot, unless a counter shows that its GPU was reset afterwards") {
    const auto with_xid = [](std::set<std::string> checks, const char* owner, UnixTime time, const char* boot) {
        health::Logbook logbook = drained_for(std::move(checks));
        logbook.gpus[owner].condition = {.fatal_xid = time, .fatal_xid_boot = boot};
        return logbook;
    };
    CHECK(judged(with_xid({"xid"}, "GPU-a", drained_at, "first boot")) == AutoResume::allowed);
    CHECK(judged(with_xid({"xid", "recovery"}, "GPU-a", drained_at, "second boot")) == AutoResume::allowed);
    CHECK(judged(with_xid({"xid", "context"}, "GPU-a", drained_at, "second boot")) == AutoResume::needs_reboot);
    CHECK(judged(with_xid({"remap"}, "GPU-a", drained_at + 60, "second boot")) == AutoResume::needs_reboot);

    health::Logbook other_gpu = with_xid({"remap"}, "GPU-b", drained_at - one_day, "second boot");
    CHECK(judged(other_gpu) == AutoResume::needs_reboot);
    other_gpu.drains.insert(other_gpu.drains.begin(), {.time = drained_at - one_day, .resumed = drained_at - one_hour});
    CHECK(judged(other_gpu) == AutoResume::allowed);
}

TEST_CASE("an earlier wrong answer counts for 30 days, or until its GPU leaves") {
    health::Logbook logbook = drained_for({"ecc"});
    health::BoardLog& other = logbook.gpus["GPU-b"];
    other.condition.lasting_fault = drained_at - 31 * one_day;
    CHECK(judged(logbook) == AutoResume::allowed);
    other.condition.lasting_fault = drained_at - 29 * one_day;
    CHECK(judged(logbook) == AutoResume::lasting_fault);
    other.left = drained_at - one_day;
    CHECK(judged(logbook) == AutoResume::allowed);
}

TEST_CASE("the third fault of one GPU in 30 days keeps its node drained") {
    health::Logbook logbook = drained_for({"ecc"});
    logbook.gpus["GPU-b"].condition.breakdowns = {drained_at - 3, drained_at - 2, drained_at - 1};
    logbook.gpus["GPU-a"].condition.breakdowns = {drained_at - 31 * one_day, drained_at - one_day, drained_at};
    CHECK(judged(logbook) == AutoResume::allowed);
    logbook.drains.resize(3, logbook.drains[0]);
    CHECK(judged(logbook) == AutoResume::repeat_offender);
}
