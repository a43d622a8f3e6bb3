// A project's own profile, as the command that is given its file takes it.
#include <sys/stat.h>

#include "pretend_cluster.hpp"

using namespace gpuenv;

TEST_CASE("a mistake in a project's file is refused at submission") {
    const std::vector<std::pair<std::string, Strings>> table{
        {"{\n\"pyton\": \".venv\"}", {"env.json:2: pyton: unknown key", "did you mean \"python\"?"}},
        {R"({"extends": "alhpa"})", {"did you mean \"alpha\"?"}},
        {R"({"extends": "./base.json"})", {"not a file"}},
        {R"({"gate": {"mode": "observe"}})", {"gate: only the site's config"}},
        {R"({"partitions": [], "aliases": "alpha"})", {"partitions: only the site's config"}},
        {R"({"cuda": "/x",})", {"a comma", "closing bracket"}},
        {R"({"aliasez": "a"})", {"unknown key \"aliasez\"; did you mean"}},
        {"[]", {"expected an object"}},
        {R"({"description": ")" + std::string(32768, 'x') + "\"}", {"limit of 32768 bytes"}},
    };
    PretendCluster cluster;
    cluster.configure("{}", {"alpha", "beta"});
    for (const auto& [text, words] : table) {
        INFO(text.substr(0, 80));
        const PretendTask job = cluster.job({cluster.write("env.json", text)});
        CHECK_SAYS(job.refusal, words);
        CHECK(!mentions(job.refusal, "did you mean \"aliases\""));
        CHECK(!job.was_submitted);
    }
}

TEST_CASE("a name that is nearly a file is explained") {
    PretendCluster cluster;
    cluster.configure("{}", {"alpha", "beta"});
    const InDirectory inside(cluster.path);
    REQUIRE(mkfifo("pipe", 0600) == 0);
    const TextMap table{
        {"env.json", "write ./env.json"},
        {"~/env.json", "write $HOME"},
        {"./absent.json", "No such file"},
        {cluster.path / "pipe", "not a regular file"},
    };
    for (const auto& [name, words] : table) CHECK_SAYS(cluster.job({name}).refusal, words);
}

TEST_CASE("a site's profile with the name of a file wins over the file") {
    PretendCluster cluster;
    cluster.configure("{}", {"./env.json"});
    const InDirectory inside(cluster.write("env.json", R"({"env": {"set": {"MARK": "file"}}})").parent_path());
    CHECK(cluster.job({"./env.json"})["MARK"] == "./env.json");
}

TEST_CASE("an expansion past the limit is refused in a few words") {
    const Strings references(1000, "${BIG}");
    Json variables;
    Strings modules;
    for (int number = 0; number < 1000; ++number) {
        variables[fmt::format("A{}", number)] = "${BIG}";
        modules.push_back(fmt::format("${{BIG}}{}", number));
    }
    const std::vector<std::pair<Json, std::string>> table{
        {{{"env", {{"set", {{"A", join(references, "")}}}}}}, "128 KiB"},
        {{{"python", "/" + join(references, "")}}, "128 KiB"},
        {{{"env", {{"set", variables}}}}, "512 KiB in all"},
        {{{"env", {{"prepend", {{"PATH", references}}}}}}, "512 KiB in all"},
        {{{"modules", {{"init", "/etc/profile"}, {"load", modules}}}}, "512 KiB in all"},
    };
    PretendCluster cluster;
    cluster.configure("{}");
    for (const auto& [profile, limit] : table) {
        const Path file = cluster.write("env.json", json_text(profile));
        const PretendTask job = cluster.job({file, "plain", {{"BIG", "/" + std::string(100'000, 'x')}}});
        CHECK_SAYS(job.refusal, "limit of " + limit);
        CHECK(job.refusal.size() < 490);
    }
}
