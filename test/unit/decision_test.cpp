#include "gate/decision.hpp"

#include "gate/drain.hpp"
#include "gate/node_settings.hpp"
#include "support.hpp"

using namespace gpuenv;

namespace {

health::Result failure_of(const char* check, health::Reason cause = health::Reason::other) {
    return {check, {"0"}, health::Status::failed, "", {}, cause};
}

/// Node "n" in a cluster of 12 GPU nodes and a partition of 4, each with a limit of a quarter.
gate::DrainCount count_with(const Strings& in_cluster, const Strings& in_partition = {}, bool is_out = false) {
    return {"n", is_out, {{"", 0.25, 12, in_cluster}, {"gpu", 0.25, 4, in_partition}}};
}

}  // namespace

TEST_CASE("the drain decision") {
    using gate::Action;
    using health::Reason;
    const auto ecc = failure_of("ecc");
    const auto driver = failure_of("driver");
    const auto fabric = failure_of("driver", Reason::fabric_not_ready);
    const auto room = count_with({"a", "b"});
    const auto prolog = [](const std::optional<gate::DrainCount>& count) {
        return gate::Situation{GateMode::enforce, false, Seconds(30), count};
    };
    const auto health_check = [&](double uptime) {
        return gate::Situation{GateMode::enforce, true, Seconds(uptime), room};
    };
    struct Row {
        const char* what;
        std::vector<health::Result> failures;
        gate::Situation situation;
        Action action;
        const char* check;
    };
    const std::vector<Row> table{
        {"there is room", {driver, ecc}, prolog(room), Action::drain, "driver"},
        {"observe", {ecc}, {GateMode::observe, false, {}, room}, Action::observe, "ecc"},
        {"observe needs no count", {ecc}, {GateMode::observe, false, {}, {}}, Action::observe, "ecc"},
        {"the cluster is at its limit", {ecc}, prolog(count_with({"a", "b", "c"})), Action::over_limit, "ecc"},
        {"the partition is at its limit", {ecc}, prolog(count_with({"a"}, {"a"})), Action::over_limit, "ecc"},
        {"already out, even at the limit",
         {ecc},
         prolog(count_with({"a", "b", "c"}, {}, true)),
         Action::keep_reason,
         "ecc"},
        {"no count, own hardware", {ecc}, prolog({}), Action::drain, "ecc"},
        {"no count, software", {driver}, prolog({}), Action::no_count, "driver"},
        {"no count, both", {driver, ecc}, prolog({}), Action::drain, "ecc"},
        {"no count, a wrong gres.conf", {failure_of("present")}, prolog({}), Action::no_count, "present"},
        {"no count, a lost GPU", {failure_of("present", Reason::own_hardware)}, prolog({}), Action::drain, "present"},
        {"no count, a hang", {failure_of("memory", Reason::may_be_shared)}, prolog({}), Action::no_count, "memory"},
        {"no count, a hot room", {failure_of("throttle")}, prolog({}), Action::no_count, "throttle"},
        {"no count, ACS", {failure_of("peer")}, prolog({}), Action::no_count, "peer"},
        {"the fabric after a boot", {fabric}, health_check(599), Action::wait_for_fabric, "driver"},
        {"its links too", {failure_of("nvlink"), fabric}, health_check(30), Action::wait_for_fabric, "nvlink"},
        {"but not links alone", {failure_of("nvlink")}, health_check(30), Action::drain, "nvlink"},
        {"the fabric later", {fabric}, health_check(600), Action::drain, "driver"},
        {"the fabric under a job", {fabric}, prolog(room), Action::wait_for_fabric, "driver"},
        {"that one later", {fabric}, {GateMode::enforce, false, Seconds(600), room}, Action::drain, "driver"},
        {"a refused GPU under a job", {fabric, failure_of("fabric")}, prolog(room), Action::drain, "driver"},
        {"a refused GPU without one", {failure_of("fabric")}, health_check(30), Action::wait_for_fabric, "fabric"},
        {"the fabric hides no other fault", {failure_of("fabric"), ecc}, health_check(30), Action::drain, "ecc"},
    };
    for (const Row& row : table) {
        INFO(row.what);
        const gate::Decision decision = gate::decide(row.failures, row.situation);
        CHECK(decision.action == row.action);
        CHECK(decision.failure.check == row.check);
        CHECK(decision.keeps_job_off() == (row.action == Action::drain || row.action == Action::keep_reason));
    }
}

TEST_CASE("waiting for the fabric takes no time from the checks, and never passes Slurm's limit") {
    CHECK(gate::time_limit({}, std::nullopt).for_checks == Seconds(150));
    CHECK(gate::time_limit({}, std::nullopt, Seconds(500)).for_checks == Seconds(650));
    CHECK(gate::time_limit({}, Seconds(300), Seconds(500)).total == Seconds(298));
}

TEST_CASE("a drain limit is rounded up, and only earlier drains count against a drained node") {
    const auto limit = [](double share, std::size_t nodes) { return gate::NodeGroup{"", share, nodes}.limit(); };
    CHECK(std::vector{limit(0.25, 0), limit(0.25, 4), limit(0.25, 5), limit(0.1, 30), limit(1, 7)} ==
          std::vector<std::size_t>{1, 1, 2, 3, 7});
    CHECK(count_with({"a", "b", "n", "c"}, {"n", "c"}).full_group() == nullptr);
    CHECK(count_with({"a", "b", "c", "n"}, {"n"}).full_group()->partition.empty());
    CHECK(count_with({"a", "n"}, {"a", "n"}).full_group()->partition == "gpu");
}

TEST_CASE("the nodes of a large job ask slurmctld in turn") {
    Strings nodes;
    for (int node = 0; node < 1000; ++node) nodes.push_back(std::to_string(node));
    std::map<int, int> per_second;
    for (const std::string& node : nodes)
        ++per_second[static_cast<int>(gate::turn_to_ask(nodes, node, Seconds(20)).count())];
    CHECK(per_second.size() == 20);
    CHECK(!has_any(per_second, [](auto& second) { return second.second > 51; }));
    CHECK(gate::turn_to_ask({"a", "b"}, "b", Seconds(20)) == Seconds(0.05));
}

TEST_CASE("sinfo's states are read with their marks") {
    for (const char* state : {"idle", "idle~", "drained$", "maint", "reserved", "planned", "fail"})
        CHECK(gate::is_empty_state(state));
    for (const char* state : {"mixed$", "allocated", "completing", "draining", "failing", ""})
        CHECK(!gate::is_empty_state(state));
    for (const char* state : {"fail", "failing*", "draining@", "down*", "inval", "reboot^", "maint"})
        CHECK(gate::is_out_of_service(state, "a reason"));
    for (const char* state : {"idle", "maint", "mixed", "reboot"}) CHECK(!gate::is_out_of_service(state, "none"));
}
