#include "health/logbook/entry.hpp"
#include "support.hpp"

namespace {

using namespace gpuenv;
using health::Status;

/// A node of three GPUs, on which each run passes apart from the results that it is given.
struct LoggedNode {
    health::Logbook logbook;
    GateSettings settings;
    Strings wanted_elsewhere;
    bool is_busy = false;
    bool gives_way = false;

    Exit run(const Strings& labels, const std::vector<health::Result>& odd = {}) {
        health::Plan plan = health::plan_from(settings, {});
        plan.wanted_elsewhere = wanted_elsewhere;
        if (is_busy) plan.keep_passive("the node is not idle");
        health::CheckResults results{.report = {.level = plan.level, .gpus = {}, .results = {}, .time = ++now}};
        results.may_have_gaps = gives_way;
        for (const std::string label : {"0", "1", "2"}) {
            results.boards.push_back({label, "GPU-" + label, "model", "bus " + label});
            if (contains(labels, label)) results.report.put(results.boards.back());
        }
        for (const std::string& id : plan.request.checks) {
            const SubjectKind kind = find_check(id)->subject;
            if (kind == SubjectKind::node) results.report.put({id, {}, Status::passed, ""});
            for (std::size_t at = 0; at < labels.size(); ++at) {
                if (kind == SubjectKind::gpu) results.report.put({id, {labels[at]}, Status::passed, ""});
                if (kind == SubjectKind::pair)
                    results.report.put({id, {labels[at], labels[(at + 1) % labels.size()]}, Status::passed, ""});
            }
        }
        for (const health::Result& result : odd) results.report.put(result);
        add_skipped_checks(plan, std::nullopt, results.report);
        enter_run(results, plan, logbook);
        return logbook.verdict();
    }

    UnixTime now = 1000 * one_day;
};

health::Result failing(const char* check, health::Subject subject = {}) {
    return {check, std::move(subject), Status::failed, ""};
}

health::Result not_run(const char* check, const char* gpu) {
    return {check, {gpu}, Status::skipped, "", {}, health::Reason::could_not_run};
}

}  // namespace

TEST_CASE("NCCL's failure stands until it passes on at least the same GPUs") {
    LoggedNode node;
    CHECK(node.run({"0", "1"}, {failing("nccl")}) == Exit::problem);
    CHECK(node.run({"0"}) == Exit::problem);
    CHECK(node.run({"1", "2"}) == Exit::problem);
    CHECK(node.run({"0", "1"}) == Exit::fine);
    CHECK(node.logbook.recent_faults(health::whole_node, node.now) == 1);
}

TEST_CASE("a link's failure stands until that pair passes, or the site stops using it") {
    LoggedNode node;
    CHECK(node.run({"0", "2"}, {failing("peer", {"0", "2"})}) == Exit::problem);
    CHECK(node.run({"0", "1", "2"}) == Exit::problem);
    CHECK(node.run({"0", "2"}) == Exit::fine);
    node.run({"0", "1"}, {failing("peer", {"0", "1"})});
    CHECK(node.run({"0", "1", "2"}, {{"peer", {"0", "1"}, Status::skipped, "the path is PCIe"}}) == Exit::fine);
}

TEST_CASE("only a run of the deep level closes a failure of that level") {
    LoggedNode node;
    node.settings.level = Level::deep;
    node.run({"0"}, {failing("stress", {"0"})});
    node.settings.level = Level::quick;
    CHECK(node.run({"0", "1", "2"}) == Exit::problem);
    node.settings.level = Level::deep;
    CHECK(node.run({"0"}) == Exit::fine);
}

TEST_CASE("a partition that skips a check does not close another partition's failure") {
    LoggedNode node;
    node.run({"0"}, {failing("memory", {"0"})});
    node.settings.skip = node.wanted_elsewhere = {"memory"};
    CHECK(node.run({"0", "1", "2"}) == Exit::problem);
    node.wanted_elsewhere.clear();
    CHECK(node.run({"0"}) == Exit::fine);
}

TEST_CASE("the check of a busy node neither makes it passed nor unchecked") {
    LoggedNode node;
    const auto while_busy = [&] {
        node.is_busy = true;
        const Exit verdict = node.run({"0", "1", "2"});
        node.is_busy = false;
        return verdict;
    };
    CHECK(while_busy() == Exit::unchecked);
    CHECK(node.run({"0"}) == Exit::fine);
    CHECK(while_busy() == Exit::fine);
    CHECK(node.run({"0"}, {not_run("context", "0")}) == Exit::unchecked);
    CHECK(while_busy() == Exit::unchecked);
    CHECK(node.run({"0"}) == Exit::fine);
}

TEST_CASE("a check that gives way to a job leaves the node as it was") {
    LoggedNode node;
    node.run({"0", "1", "2"});
    node.gives_way = true;
    CHECK(node.run({"0", "1", "2"}, {not_run("memory", "1")}) == Exit::fine);
}

TEST_CASE("a fault counts once, however often it is found") {
    LoggedNode node;
    for (int fault = 0; fault < 3; ++fault) {
        for (int repeat = 0; repeat < 4; ++repeat) node.run({"0", "1"}, {failing("ecc", {"1"}), failing("nccl")});
        node.run({"0", "1"});
    }
    CHECK(node.logbook.recent_faults("GPU-1", node.now) == 3);
    CHECK(node.logbook.recent_faults("GPU-1", node.now + 31 * one_day) == 0);
    CHECK(node.logbook.recent_faults(health::whole_node, node.now) == 0);
}

TEST_CASE("a link that was narrow under load is not cleared by a passive check that could not judge it") {
    LoggedNode node;
    node.run({"0", "1", "2"}, {{"pcie-width", {"0"}, Status::warned, ""}});
    node.settings.level = Level::passive;
    node.run({"0", "1", "2"}, {{"pcie-width", {"0"}, Status::skipped, ""}});
    CHECK(node.logbook.gpus.at("GPU-0").condition.findings.contains("pcie-width"));
}
