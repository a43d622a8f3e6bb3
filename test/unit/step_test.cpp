#include <sys/socket.h>

#include "health/across_nodes/messages.hpp"
#include "health/across_nodes/pairs.hpp"
#include "health/across_nodes/proof.hpp"
#include "health/across_nodes/sockets.hpp"
#include "health/across_nodes/step_report.hpp"
#include "health/report_formats.hpp"
#include "slurm/hostlist.hpp"
#include "support.hpp"

using namespace gpuenv;
using namespace gpuenv::health;

namespace {

/// The GB/s of a trial of these nodes, or 0 if it fails.
using Fabric = std::function<double(const std::vector<int>&)>;

Fabric fabric_with(const std::set<int>& bad, double speed) {
    return [=](const std::vector<int>& nodes) {
        return has_any(nodes, [&](int node) { return bad.contains(node); }) ? speed : 100;
    };
}

/// Nodes n1, n2 and so on, after the rounds that their leader would choose. `cliques` has a letter for each.
StepFacts step_on(int count, const Fabric& fabric, Network network = {"IB"}, const std::string& cliques = "") {
    const Report own{.gpus = {{"0", "GPU-1"}},
                     .results = {{"context", {"0"}, Status::passed, ""}, {"nccl", {}, Status::passed, ""}}};
    StepFacts facts;
    for (int node = 1; node <= count; ++node) facts.nodes.push_back({fmt::format("n{}", node), {}, {{0, {own}}}});
    std::vector<std::vector<int>> groups{facts.nodes_taking_part()};
    for (int round = 0; round <= most_pair_rounds; ++round) {
        for (const std::vector<int>& nodes : groups) {
            Trial& trial = facts.trials.emplace_back(Trial{round, nodes, 1});
            const double speed = fabric(nodes);
            const Result result{
                "nccl-nodes", {}, speed > 0 ? Status::passed : Status::failed, "seen", {{"gb_per_s", speed}}};
            for (const int node : nodes) {
                if (!cliques.empty()) network.clique = cliques.substr(node, 1);
                trial.attempts[{node, 0}] = {result, network};
            }
        }
        groups = PairResults(facts.trials, facts.nodes_taking_part()).next_round();
    }
    return facts;
}

std::set<int> nodes_with(Status status, const StepFacts& facts) {
    std::set<int> nodes;
    for (const auto& [node, result] : StepReport(facts).across) {
        if (result.status == status) nodes.insert(node);
    }
    return nodes;
}

}  // namespace

TEST_CASE("one slow or failing node is named and all others pass, wherever it is in a step") {
    for (const int count : {3, 4, 5, 8, 9, 64}) {
        for (int bad = 0; bad < count; ++bad) {
            for (const double speed : {0.0, 50.0}) {
                INFO(count << " nodes, node " << bad << " at " << speed);
                const StepFacts facts = step_on(count, fabric_with({bad}, speed));
                CHECK(nodes_with(Status::failed, facts) == std::set{bad});
                CHECK(std::ssize(nodes_with(Status::passed, facts)) == count - 1);
                if (count % 2 == 0) CHECK(facts.trials.back().round == 2);
            }
        }
    }
}

TEST_CASE("any two bad nodes of a step of eight are both named") {
    for (int first = 0; first < 8; ++first) {
        for (int second = 0; second < first; ++second) {
            for (const double speed : {0.0, 50.0}) {
                INFO(first << " and " << second << " at " << speed);
                CHECK(nodes_with(Status::failed, step_on(8, fabric_with({first, second}, speed))) ==
                      std::set{first, second});
            }
        }
    }
}

TEST_CASE("a healthy step needs one round of pairs, and a small difference in speed is no fault") {
    const StepFacts facts = step_on(64, fabric_with({7}, 65));
    CHECK(facts.trials.back().round == 1);
    CHECK(nodes_with(Status::passed, facts).size() == 64);
    CHECK(split(to_text(StepReport(facts)), '\n').size() < 12);
}

TEST_CASE("a step blames no single node for a fault that lies between nodes") {
    const auto message_for = [](const StepFacts& facts) { return StepReport(facts).across.at(0).message; };
    const StepFacts link = step_on(8, [](auto& nodes) { return contains(nodes, 0) && contains(nodes, 1) ? 10 : 100; });
    CHECK_SAYS(message_for(link), "pair with n2 was bad", "both work");
    CHECK(nodes_with(Status::failed, link).empty());

    const StepFacts spine = step_on(8, [](auto& nodes) { return nodes.size() > 2 ? 10 : 100; });
    CHECK_MENTIONS(message_for(spine), "all together have only 10.0 GB/s");
    CHECK(nodes_with(Status::warned, spine).size() == 8);

    const StepFacts split = step_on(8, [](auto& nodes) { return nodes.size() > 2 ? 0 : 100; });
    CHECK_SAYS(message_for(split), "works in a pair", "all together failed");
    CHECK(StepReport(split).verdict() == Exit::problem);

    const StepFacts dead = step_on(8, [](auto&) { return 0; });
    CHECK_MENTIONS(to_text(StepReport(dead)), "n[1-8]: no pair with it was good");
}

TEST_CASE("a probe that could not run blames no node of a step") {
    StepFacts facts = step_on(4, fabric_with({2}, 0));
    for (Trial& trial : facts.trials) {
        if (contains(trial.nodes, 2)) trial.attempts.at({2, 0}).result.cause = Reason::could_not_run;
    }
    CHECK(StepReport(facts).verdict() == Exit::unchecked);

    facts = step_on(2, fabric_with({}, 0));
    facts.trials.clear();
    facts.nodes[0].tasks[0].report.put(
        Result{.check = "nccl", .status = Status::warned, .cause = Reason::could_not_run});
    CHECK(StepReport(facts).verdict() == Exit::unchecked);
}

TEST_CASE("a pair of a step is compared only with pairs that have as many GPUs") {
    StepFacts facts = step_on(4, fabric_with({}, 0));
    Trial& pair = facts.trials.back();
    pair.attempts.begin()->second.result.measures["gb_per_s"] = 12;
    CHECK_FALSE(PairResults(facts.trials, {0, 1, 2, 3}).is_good(pair));
    facts.trials.at(1).fewest_gpus = 8;
    CHECK(PairResults(facts.trials, {0, 1, 2, 3}).is_good(pair));
}

TEST_CASE("a pair within an NVLink clique is compared only with other such pairs") {
    const std::vector<std::pair<std::string, std::set<int>>> racks_and_slow_nodes{
        {"aab", {}}, {"aaabbb", {}}, {"aaaabbbb", {}}, {"aaaabbbb", {3}}, {"aaaabbbb", {4}}, {"aaaaabbb", {0}}};
    for (const auto& row : racks_and_slow_nodes) {
        const std::string& racks = row.first;
        const auto fabric = [&](const std::vector<int>& nodes) {
            if (has_any(nodes, [&](int node) { return racks[node] != racks[nodes[0]]; })) return 100;
            return has_any(nodes, [&](int node) { return row.second.contains(node); }) ? 300 : 800;
        };
        INFO(racks);
        const StepFacts facts = step_on(static_cast<int>(racks.size()), fabric, {"IB"}, racks);
        CHECK(nodes_with(Status::failed, facts) == row.second);
        CHECK(nodes_with(Status::warned, facts).empty());
    }
}

TEST_CASE("a step's clique is read from NCCL's log, unless the fabric ends at the node or is not up") {
    const auto clique = [](const std::string& rest) {
        return read_network("h:1:1 [0] NCCL INFO MNNVL busId 0x901000 fabric UUID " + rest + " healthMask 0x0\n")
            .clique;
    };
    CHECK(clique("1f.2e cliqueId 0x7ffe state 3") == "1f.2e 0x7ffe");
    CHECK(clique("0.0 cliqueId 0x0 state 3").empty());
    CHECK(clique("1f.2e cliqueId 0x0 state 2").empty());
}

TEST_CASE("a GPU that is hidden from another task of its node blames no node of a step") {
    StepFacts facts = step_on(4, fabric_with({2}, 0));
    Trial& whole = facts.trials.front();
    whole.attempts.at({2, 0}).met_hidden_gpu = true;
    CHECK(nodes_with(Status::failed, facts) == std::set{2});
    whole.attempts[{2, 1}] = whole.attempts.at({2, 0});
    CHECK(StepReport(facts).verdict() == Exit::unchecked);
}

TEST_CASE("a step's key signs with HMAC-SHA256, and accepts no other text or key") {
    const auto signer = [](const std::string& key) { return signer_for_step({{"SLURM_GPUENV_KEY", key}}); };
    const std::string key(131, '\xaa');
    const std::string text = "Test Using Larger Than Block-Size Key - Hash Key First";
    const std::string signature = "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54";  // RFC 4231
    CHECK(signer(key)->accepts(signature, text));
    CHECK_FALSE(signer(key)->accepts(signature, text + "."));
    CHECK_FALSE(signer(key)->accepts("", text));
    CHECK_FALSE(signer(key + ".")->accepts(signature, text));
    CHECK_MENTIONS(error_of([&] { signer("short"); }), "under 32 characters");
}

TEST_CASE("the short report has each result that is a problem, and no other, for one node and for a step") {
    const std::vector<std::pair<Result, bool>> results_and_whether_shown{
        {{"ecc", {"0"}, Status::failed, "seen here"}, true},
        {{"ecc", {"0"}, Status::warned, "seen here"}, true},
        {unchecked_result("ecc", "seen here", {"0"}), true},
        {{"context", {"0"}, Status::skipped, "seen here"}, true},
        {{"nvlink", {"0"}, Status::skipped, "seen here"}, false},
        {{"ecc", {"0"}, Status::passed, "seen here"}, false}};
    for (const auto& row : results_and_whether_shown) {
        StepFacts facts = step_on(2, fabric_with({}, 0));
        Report& own = facts.nodes[1].tasks[0].report;
        own.put(row.first);
        INFO(to_text(own));
        CHECK(mentions(to_short_text(own), "GPU 0 (GPU-1): seen here") == row.second);
        CHECK(mentions(to_short_text(StepReport(facts)), row.first.check) == row.second);
        CHECK(mentions(to_text(StepReport(facts)), row.first.check));
    }
}

TEST_CASE("TCP in a step warns beside a faster network, and fails where another network is required") {
    const auto status = [](const Network& network, const Strings& ports, const std::string& required) {
        StepFacts facts = step_on(2, fabric_with({}, 0), network);
        facts.nodes[0].tasks[0].fast_ports = ports;
        facts.required_network = required;
        return StepReport(facts).across.at(0).status;
    };
    CHECK(status({"Socket"}, {}, "") == Status::passed);
    CHECK(status({"Socket"}, {"mlx5_0/1"}, "") == Status::warned);
    CHECK(status({"Socket"}, {"mlx5_0/1"}, "socket") == Status::warned);
    CHECK(status({"IB"}, {"mlx5_0/1"}, "IB") == Status::passed);
    CHECK(status({"Libfabric", "cxi"}, {"cxi0"}, "Libfabric") == Status::passed);
    CHECK(status({"Libfabric", "tcp;ofi_rxm"}, {"cxi0"}, "") == Status::warned);
    CHECK(status({"Libfabric", "tcp"}, {}, "Libfabric") == Status::failed);
}

TEST_CASE("only the line Using network says which network a step has") {
    const std::string start = "h:1:1 [0] NCCL INFO ";
    const auto network = [&](const std::string& first, const std::string& second) {
        return read_network(start + first + "\n" + start + second + "\n").title();
    };
    CHECK(network("NET/Socket : Using [0]ib0:10.0.0.1<0>", "Using network Socket") == "Socket");
    CHECK(network("NET/IB : Using [0]mlx5_0:1/IB", "Using non-device net plugin version 0").empty());
    CHECK(network("NET/OFI Selected Provider is efa (found 4 nics)", "Using network AWS Libfabric") ==
          "AWS Libfabric (provider efa)");
    CHECK(network("NET/OFI Selected provider is tcp, fabric is 10.0.0.0/8", "Using network Libfabric") ==
          "Libfabric (provider tcp)");
    CHECK(network("NET/OFI Selected provider is tcp, fabric is 10.0.0.0/8", "Using network IB") == "IB");
}

TEST_CASE("text from another node of a step cannot forge a line of the report") {
    StepFacts facts = step_on(2, fabric_with({}, 0), {"IB\n\x1b[2J"});
    Report& own = facts.nodes[1].tasks[0].report;
    own.gpus.front().uuid = "\n\x1b[2J";
    own.put(Result{"ecc-mode", {"0"}, Status::warned, "off\n  passed {}\x1b[2J"});
    const std::string text = to_text(StepReport(facts));
    INFO(text);
    CHECK(mentions(text, "off\\x0a  passed {}\\x1b[2J"));
    CHECK_FALSE(mentions(text, "\x1b"));
}

TEST_CASE("a step's connection waits for a whole message, and closes on anything else") {
    const auto is_open_after = [](const std::string& bytes) {
        auto [near_end, far_end] = socket_pair();
        Connection connection(std::move(near_end));
        REQUIRE(send(far_end.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes));
        connection.take(longest_greeting);
        return static_cast<bool>(connection);
    };
    const std::string hello = encode_step_message(Hello{"7.0", {1, 0}});
    CHECK(is_open_after(hello));
    CHECK(is_open_after(hello.substr(0, 9)));
    CHECK_FALSE(is_open_after("GET / HTTP/1.0\n"));
    CHECK_FALSE(is_open_after("{\"kind\": 99, \"body\": {}}\n"));
    CHECK_FALSE(is_open_after(std::string(longest_greeting, ' ') + hello));
    CHECK_FALSE(is_open_after(encode_step_message(Conclusion{Exit::usage})));
    CHECK_FALSE(is_open_after(encode_step_message(Conclusion{Exit::fine, {{"unknown", {}, Status::failed, ""}}})));

    auto [near_end, silent] = socket_pair();
    Connection connection(std::move(near_end));
    CHECK_FALSE(connection.receive(Seconds(0.01)).has_value());
    CHECK_FALSE(static_cast<bool>(connection));
}

TEST_CASE("a step's leader listens only on loopback if all nodes share one machine") {
    // These are only parsed. Nothing listens or connects.
    const auto is_private = [](const char* own, const char* caller) {
        return where_to_listen(resolve_host(own), resolve_host(caller)).at(0).is_loopback();
    };
    CHECK(is_private("127.0.0.1", "127.0.0.2"));
    CHECK(is_private("::1", "::1"));
    CHECK_FALSE(is_private("127.0.1.1", "192.0.2.2"));
    CHECK_FALSE(is_private("2001:db8::1", "2001:db8::2"));
}

TEST_CASE("a step's layout has one task on each node, unless the tasks have their own GPUs") {
    Environment task{{"SLURM_STEP_NODELIST", "n[1-3]"},
                     {"SLURM_STEP_TASKS_PER_NODE", "2(x2),1"},
                     {"SLURMD_NODENAME", "n2"},
                     {"SLURM_LOCALID", "1"}};
    CHECK_FALSE(read_step_layout(task).has_value());
    task["SLURMD_TRES_BIND"] = "gpu:none";
    CHECK(is_spare_task(task));
    task["SLURMD_TRES_BIND"] = "gpu:per_task:1";
    CHECK(read_step_layout(task).value().tasks == std::vector{2, 2, 1});
    task["GPUENV_PORT"] = "65535";
    CHECK_MENTIONS(error_of([&] { read_step_layout(task); }), "GPUENV_PORT");
    for (const char* malformed : {"x", "0", "1(x99999999)", "1(x2)(x3)", "1,,2"})
        CHECK(expand_task_counts(malformed).empty());
}

TEST_CASE("a step's host names are compressed to a list that expands to the same names") {
    for (const char* list : {"n1", "n[1-4,6-8]", "gpu[008-011],login,a1b[2,4]", "n[9-10,010]", "n[2,1]", "n,n1"})
        CHECK(compress_hostlist(expand_hostlist(list)) == list);
}
