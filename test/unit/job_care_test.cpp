#include "gate/slurm_job.hpp"
#include "support.hpp"

using namespace gpuenv;

TEST_CASE("only a batch job that failed by itself is requeued, and not for ever") {
    const auto deserves = [](const char* reason, int restarts = 0, bool is_batch = true, bool is_allowed = true) {
        return gate::JobStatus{"7", is_batch, is_allowed, restarts, reason}.deserves_another_run();
    };
    for (const char* reason : {"NonZeroExitCode", "JobLaunchFailure", "RaisedSignal:11(Segmentation_fault)"})
        CHECK(deserves(reason));
    for (const char* reason : {"None", "TimeLimit", "OutOfMemory", "BeginTime", ""}) CHECK_FALSE(deserves(reason));
    CHECK(deserves("NonZeroExitCode", 4));
    CHECK_FALSE(deserves("NonZeroExitCode", 5));
    CHECK_FALSE(deserves("NonZeroExitCode", 0, false));
    CHECK_FALSE(deserves("NonZeroExitCode", 0, true, false));
}

TEST_CASE("a node's comment has the last jobs that ran with a fault") {
    std::vector<health::JobFault> faults;
    for (int job = 1; job <= 12; ++job) faults.push_back({std::to_string(job), 1000, "GPU 0 ecc: 2 errors", job == 11});
    const std::string list = gate::list_of_faults(faults);
    for (const char* job : {"4", "12"}) CHECK(gate::fault_in_list(list, job, 1000) == "GPU 0 ecc: 2 errors");
    for (const char* job : {"1", "2", "3", "11"}) CHECK_FALSE(gate::fault_in_list(list, job, 1000));
    CHECK_FALSE(gate::fault_in_list(list, "12", 1001));
}

TEST_CASE("a note follows the owner's comment, replaces an earlier note, and can be read back") {
    using Kind = gate::JobNote::Kind;
    std::string comment = "my run";
    for (const Kind kind : {Kind::kept_off, Kind::still_runs, Kind::ended, Kind::requeued, Kind::memory_held}) {
        const gate::JobNote note{kind, "n1: GPU 0 ecc: 2 errors"};
        comment = gate::with_note(comment, note);
        CHECK(comment == "my run " + note.text());
        CHECK(gate::note_in(comment).value().kind == kind);
        CHECK(gate::note_in(comment).value().finding == note.finding);
    }
    CHECK_FALSE(gate::note_in("gpuenv: my own words"));
}
