#include <csignal>

#include "explain/array_report.hpp"
#include "support.hpp"

using namespace gpuenv;

namespace outcome_test {
namespace {

using namespace explain;

constexpr UnixTime noon = 1'800'000'000;
constexpr uid_t me = 1000;

/// A job that ran from noon for a minute, as squeue gives it.
SlurmJob squeue_row(TextMap fields = {}) {
    fields.insert({{"JobID", "12"},
                   {"JobArrayID", "12"},
                   {"State", "FAILED"},
                   {"exit_code", "3:0"},
                   {"UserID", "1000"},
                   {"SubmitTime", std::to_string(noon - 10)},
                   {"StartTime", std::to_string(noon)},
                   {"EndTime", std::to_string(noon + 60)},
                   {"TimeUsed", "1:00"},
                   {"NodeList", "n1"},
                   {"Name", "train"},
                   {"WorkDir", "/w"},
                   {"BatchFlag", "1"}});
    return slurm_job_from(fields);
}

JobRecord record_at(UnixTime time, JobEnd end = {}, const std::string& name = "train") {
    JobRecord record;
    record.job = "12";
    record.name = name;
    record.nodes = "n1";
    record.time = time;
    record.end = end;
    return record;
}

std::string shown(const JobOutcome& outcome) {
    const Json json = outcome_json(outcome);
    return fmt::format("{} {} {} {}", outcome.state, json["exit_code"].dump(), json["signal"].dump(),
                       json["seconds"].dump());
}

TEST_CASE("outcome: a field's text cannot pose as a field or a row") {
    CHECK(rows_in("CLUSTER: b\n1|x5a\n2|COMPLETED|\x1f|x5\n3|x5|x5\n4|x5", "|x5", 2) ==
          std::vector<Strings>{{"1", "a\n2|COMPLETED|\x1f"}, {"3", ""}});
}

TEST_CASE("outcome: as each release of squeue and sacct prints it") {
    const std::vector<std::pair<TextMap, std::string>> table{
        {{}, "FAILED 3 null 60"},
        {{{"exit_code", "768"}, {"TimeUsed", "2-03:04:05"}}, "FAILED 3 null 183845"},
        {{{"exit_code", "9"}}, "FAILED null 9 60"},
        {{{"State", "CANCELLED by 1000"}, {"exit_code", "0:0"}, {"TimeUsed", "01:00:00"}}, "CANCELLED null null 3600"},
        {{{"State", "OUT_OF_MEMORY"}, {"exit_code", "0:125"}}, "OUT_OF_MEMORY null null 60"},
        {{{"State", "COMPLETED"}, {"exit_code", "0"}, {"TimeUsed", "INVALID"}}, "COMPLETED 0 null null"},
        {{{"State", "RUNNING"}, {"exit_code", "0"}}, "RUNNING null null 60"},
        {{{"State", "PENDING"}}, "PENDING null null null"},
        {{{"State", "CANCELLED"}, {"NodeList", "None assigned"}}, "CANCELLED null null null"},
    };
    for (const auto& [fields, expected] : table)
        CHECK(shown(outcome_of({.slurm = squeue_row(fields)}, {})) == expected);
    const KnownJob cut{record_at(noon, {noon + 60, 137, 0}), true, squeue_row({{"exit_code", "9:0"}})};
    CHECK(outcome_of(cut, {}).exit_code == 137);
}

TEST_CASE("outcome: a batch job's files are known, and an srun's are not") {
    CHECK(squeue_row({{"StdOut", "(null)"}}).job.output == Strings{"/w/slurm-12.out"});
    CHECK(squeue_row({{"JobArrayID", "10_2"}, {"StdOut", "/w/slurm-12.out"}}).job.output ==
          Strings{"/w/slurm-10_2.out"});
    CHECK(squeue_row({{"StdOut", "%u/%%u-%j"}, {"StdErr", "/e"}, {"UserName", "ann"}}).job.output ==
          Strings{"/w/ann/%%u-%j", "/e"});
    CHECK(squeue_row({{"BatchFlag", "0"}, {"StdOut", "/w/slurm-12.out"}}).job.output.empty());
}

TEST_CASE("outcome: without Slurm, from the record's end and slurmstepd's line, and never a guess") {
    const auto killed = [](const std::string& what, const std::string& why) {
        return "slurmstepd: error: *** " + what + " ON n1 CANCELLED AT 2026-03-01T14:05:09 " + why + "***\n";
    };
    const JobEnd terminated{noon + 5, 0, SIGTERM};
    const JobEnd failed{noon + 5, 3, 0};
    const std::vector<std::tuple<JobEnd, Value, std::string>> table{
        {{}, "Error\n", " null null null"},
        {{noon + 5, 0, 0}, {}, "COMPLETED 0 null 5"},
        {failed, {}, "FAILED 3 null 5"},
        {{noon + 5, 0, SIGSEGV}, {}, "FAILED null 11 5"},
        {terminated, "", " null 15 5"},
        {{noon + 5, 143, 0}, {}, " 143 null 5"},
        {{noon + 5, 143, 0}, "", "FAILED 143 null 5"},
        {{}, killed("JOB 12", "DUE TO TIME LIMIT "), "TIMEOUT null null null"},
        {{noon + 5, 0, 0}, killed("JOB 12", "DUE TO TIME LIMIT "), "TIMEOUT 0 null 5"},
        {terminated, killed("JOB 12", ""), "CANCELLED null 15 5"},
        {terminated, killed("JOB 12", "DUE to SIGNAL Terminated "), "CANCELLED null 15 5"},
        {terminated, killed("JOB 123", ""), " null 15 5"},
        {terminated, killed("STEP 12.0", "DUE TO TIME LIMIT "), "TIMEOUT null 15 5"},
        {failed, killed("STEP 12.0", "DUE TO TIME LIMIT "), "FAILED 3 null 5"},
        {terminated, killed("JOB 12", "DUE TO PREEMPTION "), "PREEMPTED null 15 5"},
        {terminated, killed("JOB 12", "DUE TO JOB REQUEUE "), " null 15 5"},
        {failed, killed("JOB 12", "DUE TO PREEMPTION "), "FAILED 3 null 5"},
        {{}, killed("JOB 12", "DUE TO PREEMPTION "), " null null null"},
        {failed, "error: Detected 1 oom_kill event in StepId=12.batch. Some", "OUT_OF_MEMORY 3 null 5"},
    };
    for (const auto& [end, log, expected] : table) {
        INFO(log.value_or("no log"));
        CHECK(shown(outcome_of({record_at(noon, end), true}, log)) == expected);
    }
}

TEST_CASE("outcome: a record and Slurm's job are joined only if they are the same job") {
    const std::vector<std::tuple<const char*, JobRecord, TextMap, bool>> table{
        {"the same", record_at(noon), {}, true},
        {"renamed", record_at(noon, {}, "old"), {}, true},
        {"another owner", record_at(noon), {{"UserID", "1001"}}, false},
        {"an earlier job", record_at(noon - one_day), {}, false},
        {"a later job", record_at(noon + one_day), {}, false},
        {"a task now", record_at(noon), {{"JobArrayID", "10_2"}}, false},
        {"a slow clock", record_at(noon - 100, {noon - 40, 3, 0}), {}, true},
        {"just before, with another name", record_at(noon - 100, {}, "old"), {}, false},
        {"just before, with another end", record_at(noon - 100, {noon - 40, 0, 0}), {}, false},
        {"requeued", record_at(noon - one_day), {{"State", "PENDING"}, {"RestartCnt", "1"}}, true},
        {"another that was requeued", record_at(noon - one_day, {}, "old"), {{"RestartCnt", "1"}}, false},
    };
    for (const auto& [name, record, fields, expected] : table) {
        INFO(name);
        CHECK(is_same_job(record, me, squeue_row(fields)) == expected);
    }
}

TEST_CASE("outcome: each task of an array counts once, whoever knows of it") {
    const auto task = [](const std::string& number, const std::string& state) {
        return squeue_row({{"JobArrayID", "12_" + number}, {"State", state}});
    };
    const auto accounted = [](SlurmJob job) {
        job.is_in_controller = false;
        return job;
    };
    const auto recorded = [](const std::string& number, UnixTime time) {
        JobRecord record = record_at(time, {time, 0, 0});
        record.array_job = "12";
        record.array_task = number;
        return record;
    };
    const std::vector<KnownJob> tasks =
        joined_tasks({recorded("0", noon), recorded("2", noon), recorded("50", noon - one_day)}, me,
                     {task("2", "RUNNING"), task("[3-9:2,20%4]", "PENDING"), accounted(task("1", "FAILED")),
                      accounted(task("[2-9:1]", "PENDING")),
                      accounted(squeue_row({{"JobArrayID", "12_60"}, {"Name", "old"}, {"SubmitTime", "5"}}))});
    CHECK(states_text(count_states(tasks, without_logs(tasks))) == "1 COMPLETED, 1 FAILED, 8 PENDING, 1 RUNNING");
    CHECK(task_list(task_numbers("[7,1-3,10-20:5%2]")) == "1-3,7,10,15,20");
}

TEST_CASE("outcome: a rare ending is read before the many, and a success last") {
    const QuickLook good{{.state = "COMPLETED"}};
    const QuickLook failed{{.state = "FAILED", .exit_code = 1}};
    CHECK(reading_order({good, failed, failed, failed, {{.state = "TIMEOUT"}}}) ==
          std::vector<std::size_t>{1, 4, 2, 3, 0});
}

TEST_CASE("outcome: the last job is the last that was submitted") {
    const std::vector<std::tuple<const char*, std::vector<Submitted>, int>> table{
        {"one that waited long has the newest record", {{5, noon}, {6, noon - one_hour}}, 6},
        {"pending", {{5, noon}, {6, noon - one_hour, true}}, 6},
        {"forgotten by slurmctld", {{5, noon - one_hour, true}, {6, noon}}, 6},
        {"the ids have come round", {{900, noon - one_minute}, {1, noon, true}}, 1},
        {"the same, long ago", {{900, noon - 30 * one_day}, {1, noon}}, 1},
    };
    for (const auto& [name, jobs, expected] : table) {
        INFO(name);
        CHECK(last_of(jobs)->id == expected);
    }
    CHECK(last_of({}) == nullptr);
}

TEST_CASE("outcome: whose lines a log has") {
    using Kind = LogOwner::Kind;
    const UnixTime end = noon + 60;
    const JobRun before{"11", 11, noon - 9, noon};
    const JobRun failed_before{.title = "11", .leader = 11, .start = noon - 9, .end = noon, .may_have_failed = true};
    const std::vector<std::tuple<const char*, LogHistory, Kind>> table{
        {"untouched", {.changed = end}, Kind::own},
        {"a later job", {.changed = end, .writers = {before, {"13", 13, end, end}}}, Kind::others},
        {"one beside it", {.changed = end, .writers = {{"11", 11, noon - 9, noon + 1}}}, Kind::others},
        {"a task in the same second", {.changed = end, .writers = {{"12_1", 12, noon, noon}}}, Kind::others},
        {"an earlier success", {.changed = end, .writers = {before}}, Kind::own},
        {"an earlier failure", {.changed = end, .writers = {failed_before}}, Kind::after_failure},
        {"an epilog's summary", {.changed = end + 20, .is_fully_known = true}, Kind::changed_since},
        {"perhaps a forgotten job", {.changed = end + 20}, Kind::others},
        {"long after", {.changed = end + one_hour, .is_fully_known = true}, Kind::others},
        {"named for the job", {.changed = end + one_day, .has_id_in_name = true}, Kind::own},
        {"never written by it", {.changed = noon - one_hour}, Kind::others},
    };
    for (auto [name, history, expected] : table) {
        INFO(name);
        history.job = {"12", 12, noon, end};
        CHECK(owner_of_log(history).kind == expected);
    }
}

TEST_CASE("outcome: a drain or a listed fault counts only for the job's own GPUs and time") {
    const auto may_be_for = [](const TextMap& fields, UnixTime drained) {
        const SlurmJob row = squeue_row(fields);
        const auto drains = drains_since({row.job, false, row}, {{{"n1", {"", "GPU 0", drained, 4}}}, true});
        return has_any(drains.value(), [](const GateDrain& drain) { return drain.may_be_for_job; });
    };
    CHECK(may_be_for({{"tres-per-node", "gres:gpu:a100:4"}}, noon + 100));
    CHECK(may_be_for({{"tres-alloc", "cpu=8,gres/gpu=4"}}, noon + 10));
    CHECK_FALSE(may_be_for({{"tres-alloc", "cpu=8,gres/gpu=4"}, {"NodeList", "n[1-2]"}}, noon + 10));
    CHECK_FALSE(may_be_for({{"tres-per-node", "gres/gpu:4"}}, noon + one_day));
    CHECK_FALSE(may_be_for({{"tres-per-node", "gres/gpu:4"}}, noon - 1));
    CHECK_FALSE(may_be_for({{"tres-per-node", "gres/gpu:3"}}, noon + 10));
    CHECK_FALSE(may_be_for({{"tres-per-node", "gres/shard:8"}}, noon + 10));

    const auto is_told = [](UnixTime time) {
        const std::vector<health::JobFault> faults{{"12", time, "GPU 0 ecc"}};
        const KnownJob job{record_at(noon, {noon + 60, 1, 0}), true};
        return std::pair(note_for(job, {{{"n1", {gate::list_of_faults(faults)}}}}).has_value(),
                         note_for(job, {{{"n1", {.job_faults = faults}}}}).has_value());
    };
    CHECK(is_told(noon + 70) == std::pair(true, true));
    CHECK(is_told(noon - one_day) == std::pair(false, false));
    CHECK(is_told(noon + one_day) == std::pair(false, false));
}

}  // namespace
}  // namespace outcome_test
