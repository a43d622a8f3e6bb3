#include "config/node_rules.hpp"

#include <unistd.h>

#include "config/catalog.hpp"
#include "env/variables.h"
#include "gate/node_settings.hpp"
#include "slurm/dynamic_node.hpp"
#include "slurm/hostlist.hpp"
#include "slurm/node_lines.hpp"
#include "slurm/told_features.hpp"
#include "support.hpp"

namespace gpuenv {
namespace {

TEST_CASE("a host list takes in the names that Slurm would expand it to, and wildcards") {
    for (const char* list : {"h[01-16]", "a,h[1-3,7]x[08-11],b", "r[9-11]n[098-101]", "n1"}) {
        CHECK(is_hostlist(list));
        for (const std::string& name : expand_hostlist(list)) CHECK(hostlist_has(list, name));
        for (const char* name : {"h1", "h17", "h001", "h4x08", "h1x8", "r09n098", "r9n98", "n10", "n", ""})
            CHECK(!hostlist_has(list, name));
    }
    CHECK(hostlist_has("x,cpu*", "cpu"));
    CHECK(hostlist_has("g?[1-2]*", "ga2-ib"));
    CHECK(!hostlist_has("g?[1-2]*", "g2"));
    CHECK(!hostlist_has("*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b", std::string(60, 'a')));
    for (const char* list : {"h[", "h]", "h[]", "h[a-c]", "h[3-1]", "h[1-]", "h[[1]]"}) CHECK(!is_hostlist(list));
}

TEST_CASE("a node has the features of its own line, or of the last DEFAULT before it") {
    const Scratch scratch;
    scratch.write("nodes.conf", "nodename = c[1-2] \\\n FEATURES=\"x,y\" # z\n");
    const Path conf =
        scratch.write("slurm.conf",
                      "NodeName=a\nNodeName=DEFAULT Feature=old\nNodeName=DEFAULT CPUs=2\nNodeName=b1,b2\n"
                      "Include nodes.conf\nNodeName=DEFAULT Feature=new\nPartitionName=d Nodes=d\n");
    CHECK(configured_features("a", conf) == Strings());
    CHECK(configured_features("b2", conf) == Strings{"old"});
    CHECK(configured_features("c1", conf) == Strings{"x", "y"});
    CHECK(!configured_features("d", conf));
}

TEST_CASE("a dynamic node has the features on its slurmd's command line") {
    const auto of = [](const Strings& arguments) {
        const auto features = features_in_arguments(arguments, "d1", "d1");
        return features ? join(*features, " ") : "unknown";
    };
    CHECK(of({"slurmd", "-Z", "--conf", "Gres=gpu:2 Feature=a,b"}) == "a b");
    CHECK(of({"slurmd", "--conf=features=a", "--conf-server", "host", "-DZNd1"}) == "a");
    CHECK(of({"slurmd", "-Z"}).empty());
    CHECK(of({"slurmd", "-Z", "-N", "d2", "--conf", "Feature=a"}) == "unknown");
    CHECK(of({"slurmd", "-L/log/Z", "-f", "-Z", "--conf"}) == "unknown");
}

TEST_CASE("only root's slurmd tells a dynamic node's features") {
    const auto is_believed = [](const std::string& user_ids, const char* program) {
        const Scratch proc;
        proc.write("7/comm", "slurmd\n");
        proc.write("7/status", "Name:\tslurmd\nUid:\t" + user_ids + "\t0\t0\n");
        proc.write("7/cmdline", join({"slurmd", "-ZNd1", "--conf=Feature=a"}, std::string(1, '\0')));
        std::filesystem::create_symlink(program, proc.path / "7/exe");
        return dynamic_features("d1", proc.path).has_value();
    };
    CHECK(is_believed("0\t0", "/usr/sbin/slurmd"));
    CHECK(!is_believed("1000\t0", "/usr/sbin/slurmd"));
    CHECK(is_believed("0\t0", "/usr/bin/sudo") == (geteuid() != 0));
}

TEST_CASE("a first node whose features are unknown is taken to be like this one") {
    const Config config =
        config_of(R"({"partitions": [{"match": "gpu", "nodes": [{"match": "m*"}, {"feature": "a"}]}]})");
    const std::vector<PartitionRule>& rules = config.partitions.front().nodes;
    const Node own("own", Strings{"a"});
    const Environment nowhere{{"SLURM_CONF", "/absent"}};
    CHECK(row_for_first_node(rules, Node("far", nowhere), own) == &rules.back());
    CHECK(row_for_first_node(rules, Node("m1", nowhere), own) == &rules.front());
    CHECK(row_for_first_node(rules, Node("plain", Strings()), own) == nullptr);
}

TEST_CASE("a step has the features that its own job was told") {
    const auto of = [](const char* node, const char* job) {
        const auto features =
            told_features(node, {{"SLURM_JOB_ID", job}, {features_variable, "7 d[1-2]=a,b d3=(null)"}});
        return features ? join(*features, " ") : "unknown";
    };
    CHECK(of("d2", "7") == "a b");
    CHECK(of("d3", "7").empty());
    CHECK(of("d4", "7") == "unknown");
    CHECK(of("d2", "8") == "unknown");
}

TEST_CASE("the first rule that fits a node is laid over its partition's") {
    const Config config = config_of(R"({"profiles": {"a": {}, "b": {}}, "partitions": [{"match": "gpu", "default": "a",
        "gpu": {"arch": "sm_80", "driver": "580"}, "gate": {"level": "deep"}, "nodes": [
          {"match": "n[1-4]", "feature": ["x", "y"], "default": "own", "profiles": {"own": {"extends": "b"}}},
          {"feature": "y", "gpu": {"arch": "sm_70"}, "gate": {"mode": "observe"}},
          {"match": "n*", "default": null, "gpu": null}]}]})");
    const auto on = [&](const char* name, Strings features) {
        return for_node(config, Node(name, std::move(features)));
    };
    CHECK(Catalog(on("n1", {"y"}), "gpu").default_name() == "own");
    CHECK(Catalog(on("n1", {"z"}), "gpu").default_name() == std::nullopt);
    CHECK(rule_for(on("n1", {}), "gpu")->archs.empty());
    CHECK(Catalog(on("m1", {}), "gpu").default_name() == "a");
    CHECK(mentions(error_of([&] { select_profile(on("m1", {}), "own", "gpu"); }), "n[1-4] with feature x or y"));
    const Config old = on("n5", {"y"});
    CHECK(rule_for(old, "gpu")->archs.at(0).name() == "sm_70");
    CHECK(rule_for(old, "gpu")->driver == Version{580});
    const GateSettings gate = gate::settings_for_partitions(old, {"gpu"}, {});
    CHECK((gate.mode == GateMode::observe && gate.level == Level::deep));
    CHECK(!gate::settings_for_partitions(on("m1", {}), {"gpu"}, {}).mode);
}

TEST_CASE("an error in a rule by node breaks that rule's nodes, and all that it could be meant for") {
    const auto broken_on = [](const std::string& rule) {
        const Config config =
            parse_config({{"f", fmt::format(R"({{"profiles": {{"a": {{}}}}, "partitions": [{{"match": "gpu",
            "nodes": [{{"match": "n1"}}, {}]}}]}})",
                                            rule)}});
        Strings nodes{"n1", "n2", "n3"};
        std::erase_if(nodes, [&](const std::string& name) {
            return rule_for(for_node(config, Node(name, Strings())), "gpu")->problem.empty();
        });
        return join(nodes, " ");
    };
    CHECK(broken_on(R"({"match": "n2", "default": "a"})").empty());
    CHECK(broken_on(R"({"match": "n2", "default": "b"})") == "n2");
    CHECK(broken_on(R"({"match": "n2", "nodes": []})") == "n2");
    CHECK(broken_on(R"({"macth": "n2"})") == "n2");
    CHECK(broken_on(R"({"match": "n[2"})") == "n2 n3");
    CHECK(broken_on(R"({"default": "a"})") == "n2 n3");
}

}  // namespace
}  // namespace gpuenv
