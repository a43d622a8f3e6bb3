// What one error in the config breaks, and what it leaves.
#include "config/catalog.hpp"
#include "config/listing.hpp"
#include "env/variables.h"
#include "gate/node_settings.hpp"
#include "launch/submission.hpp"
#include "support.hpp"

using namespace gpuenv;

namespace {

constexpr const char* sound_site = R"({
    "profiles": {"a": {"aliases": "aka"}, "b": {}, "child": {"extends": "aka"}, "mod": {"modules": {"load": "x"}}},
    "partitions": [{"match": "first", "default": "a"}]})";
constexpr const char* last_rule = R"({"partitions": [{"match": "g*", "default": "b"}]})";

Config with_mistake(const std::string& drop_in) {
    return parse_config({{"main", sound_site}, {"mistake", drop_in}, {"last", last_rule}});
}

/// The profiles that a job in the partition can name.
std::string usable_in(const Config& config, const std::string& partition) {
    Strings names{"a", "b", "child", "mod"};
    std::erase_if(names,
                  [&](auto& name) { return !error_of([&] { select_profile(config, name, partition); }).empty(); });
    return join(names, " ");
}

/// What a job that names no profile gets.
std::string default_in(const Config& config, const std::string& partition) try {
    const auto name = Catalog(config, partition).default_name();
    return name ? select_profile(config, *name, partition).name : "none";
} catch (const Error&) {
    return "refused";
}

/// The partitions whose gate only observes.
std::string observed(const Config& config) {
    Strings names{"first", "gpu", "grid", "cpu"};
    std::erase_if(names, [&](auto& name) { return gate::settings_for_partitions(config, {name}, {}).problem.empty(); });
    return join(names, " ");
}

}  // namespace

TEST_CASE("an error in a profile or in the shared modules breaks only the profiles that depend on it") {
    const std::vector<std::pair<std::string, std::string>> cases{
        {R"({"profiles": {"a": {"cdua": "/x"}}})", "b mod"},
        {R"({"profiles": {"a": {"env": {"set": {"X": "1", "X": "2"}}}}})", "b mod"},
        {R"({"profiles": {"a": []}})", "b mod"},
        {R"({"profiles": {"a": {}, "a": {}}})", "b mod"},
        {R"({"profiles": {"A": {}}})", "b mod"},
        {R"({"profiles": {"a": {"extends": "child"}}})", "b mod"},
        {R"({"profiles": {"a": {"extends": "absent"}}})", "b mod"},
        {R"({"profiles": {"child": {"cuda": "relative"}}})", "a b mod"},
        {R"({"profiles": {"mod": {"aliases": "aka"}}})", "a b"},
        {R"({"profiles": {"mod": {"aliases": "b"}}})", "a b child"},
        {R"({"profiles": {"no good": {}, "auto": {}}})", "a b child mod"},
        {R"({"profiles": [1]})", "a b child mod"},
        {R"({"profles": {"b": {"cuda": "/x"}}})", "a child mod"},
        {R"({"profiles": {}, "profiles": {"b": {}}})", "a child mod"},
        {R"({"modules": {"timeout_s": 0}})", "a b child"},
        {R"({"modules": {"inti": "/x"}})", "a b child"},
        {R"({"modules": {"laod": "x"}})", ""},
        {R"({"modules": {"load": "x", "init": 5}})", ""},
        {R"({"modules": "x"})", ""},
        {R"({"job_records": "no"})", "a b child mod"},
    };
    for (const auto& [mistake, usable] : cases) {
        INFO(mistake);
        const Config config = with_mistake(mistake);
        CHECK(!config.problems.empty());
        CHECK(usable_in(config, "gpu") == usable);
        CHECK(default_in(config, "first") == (usable.starts_with("a") ? "a" : "refused"));
        CHECK(default_in(config, "cpu") == "none");
        CHECK(observed(config).empty());
        CHECK(!config.modules.timeout);
        CHECK(list_profiles(config, "").size() >= 4);
    }
}

TEST_CASE("a broken rule claims its partitions, and no others") {
    struct Case {
        std::string rule, gets, observed;
    };
    const std::vector<Case> cases{
        {R"({"match": "gpu", "defualt": "a"})", "refused", ""},
        {R"({"match": "gpu", "profile": "a"})", "refused", ""},
        {R"({"match": "gpu", "default": "absent"})", "refused", ""},
        {R"({"match": "gpu", "default": ["a"]})", "refused", ""},
        {R"({"match": "gpu", "default": "none", "default": "a"})", "refused", ""},
        {R"({"match": "gpu", "default": "a", "allow": "b"})", "refused", ""},
        {R"({"match": "gpu", "default": "a", "env": {"sett": {}}})", "refused", ""},
        {R"({"match": "gpu", "default": "a", "profiles": []})", "refused", ""},
        {R"({"macth": "gpu", "default": "a"})", "refused", ""},
        {R"({"match": "x", "match": "gpu", "default": "a"})", "refused", ""},
        {R"({"match": [["gpu"], null], "default": "a"})", "refused", ""},
        {R"({"match": "gpu", "gpu": {"arch": "A100"}})", "none", ""},
        {R"({"match": "gpu", "gaet": {"mode": "observe"}})", "none", "gpu"},
        {R"({"match": "gpu", "default": "none", "mode": "observe"})", "none", "gpu"},
    };
    for (const auto& [rule, gets, only_observed] : cases) {
        INFO(rule);
        const Config config = with_mistake(R"({"partitions": [)" + rule + "]}");
        CHECK(default_in(config, "gpu") == gets);
        CHECK(usable_in(config, "gpu").empty());
        CHECK(default_in(config, "grid") == "b");
        CHECK(usable_in(config, "cpu") == "a b child mod");
        CHECK(observed(config) == only_observed);
        const Environment job{{default_table_variable, default_table(config).value_or("")}};
        CHECK(default_in_table(job, "gpu").has_value() == (gets == "refused"));
    }
}

TEST_CASE("an error in a rule's profile or gate leaves the rest of that rule") {
    const Config config = with_mistake(R"({"partitions": [
        {"match": "gpu", "default": "b", "profiles": {"a": {"cdua": "/x"}}, "gate": {"levle": "deep"}}]})");
    CHECK(usable_in(config, "gpu") == "b mod");
    CHECK(usable_in(config, "grid") == "a b child mod");
    CHECK(default_in(config, "gpu") == "b");
    CHECK(observed(config) == "gpu");
    CHECK(problem_everywhere(config, "a").empty());
}

TEST_CASE("a rule that names no partition could be for any that no earlier rule has") {
    for (const std::string rules : {R"([{"default": "a"}])", R"([{"match": true}, {}])", R"("gpu")"}) {
        INFO(rules);
        const Config config = with_mistake(R"({"partitions": )" + rules + "}");
        CHECK(default_in(config, "first") == "a");
        CHECK(default_in(config, "gpu") == "refused");
        CHECK(default_in(config, "cpu") == "none");
        CHECK(usable_in(config, "") == "a b child mod");
        CHECK(observed(config) == "gpu grid cpu");
    }
}

TEST_CASE("a misspelt list of rules still claims their partitions") {
    const Config config = with_mistake(R"({"partitons": [{"match": "gpu", "default": "a", "gate": {}}]})");
    CHECK(default_in(config, "gpu") == "refused");
    CHECK(default_in(config, "grid") == "b");
    CHECK(observed(config) == "gpu");
}

TEST_CASE("an error that could be in the gate's settings leaves every profile") {
    for (const char* mistake :
         {R"({"gate": {"mdoe": "observe"}})", R"({"gate": "observe"})", R"({"gaet": {"mode": "observe"}})",
          R"({"gate": {}, "gate": {}})", R"({"mode": "observe"})", R"({"profiles": {"gate": {"mode": "observe"}}})"}) {
        INFO(mistake);
        const Config config = with_mistake(mistake);
        CHECK(observed(config) == "first gpu grid cpu");
        CHECK(usable_in(config, "gpu") == "a b child mod");
    }
}

TEST_CASE("a broken gate section keeps only its valid settings") {
    const GateSettings gate = with_mistake(R"({"gate": {"timeout_s": 0, "deep_s": "x", "library_path": ["/a", "lib"],
        "state_dir": "state", "prometheus_file": 1, "skip": "driver", "level": "x", "report_dir": "/reports"}})")
                                  .gate;
    CHECK(!(gate.timeout || gate.deep_time || gate.library_path || gate.state_dir));
    CHECK(!(gate.prometheus_file || gate.skip || gate.level));
    CHECK(gate.report_dir == "/reports");
}

TEST_CASE("a file that cannot be understood breaks everything") {
    for (const char* mistake : {"{", "[]", R"({"version": 2})"}) CHECK_THROWS_AS(with_mistake(mistake), ConfigError);
}
