#include "base/stored.hpp"
#include "gate/node_report.hpp"
#include "health/history.hpp"
#include "health/logbook/kernel_lines.hpp"
#include "record/record.hpp"
#include "support.hpp"

namespace {

using namespace gpuenv;
using Document = nlohmann::json;

/// test/stored/README.md says where these files are from.
Document stored_file(const Path& name) {
    return Document::parse(read_if_possible(GPUENV_STORED_FILES / name));
}

/// Fields may have been added.
void check_every_value_is_kept(const Document& before, const std::string& text) {
    for (const Document& change : Document::diff(before, Document::parse(text))) {
        INFO(change.dump());
        CHECK(change.at("op") == "add");
    }
}

/// A copy of `whole` for each field that it has at any depth, without that field.
std::map<std::string, std::string> without_each_field(const Document& whole) {
    std::map<std::string, std::string> copies;
    const Document leaves = whole.flatten();
    for (const auto& leaf : leaves.items()) {
        for (Document::json_pointer at(leaf.key()); !at.empty(); at.pop_back()) {
            if (copies.contains(at.to_string()) || !whole.at(at.parent_pointer()).is_object()) continue;
            Document copy = whole;
            copy.at(at.parent_pointer()).erase(at.back());
            copies[at.to_string()] = copy.dump();
        }
    }
    return copies;
}

}  // namespace

TEST_CASE("every value that an earlier gpuenv stored survives decoding and encoding") {
    for (const char* name : {"jobs/1_3@gpuenv.json", "jobs/2@gpuenv.json"})
        check_every_value_is_kept(stored_file(name), encode_job(decode_job(stored_file(name).dump())));
    const Document report = stored_file("reports/n1.json");
    check_every_value_is_kept(report, encode(gate::decode_node_report(report.dump())));

    const Scratch state;
    std::filesystem::copy(GPUENV_STORED_FILES "/state", state.path, std::filesystem::copy_options::recursive);
    health::update_history(state.path, Seconds(60), [](health::History&) {});
    health::update_logbook(state.path, [](health::Logbook&) { return false; });
    const Path gpu = "evidence/GPU-51000000-0000-4000-8000-00000000abcd";
    health::keep_kernel_lines({}, state.path / gpu);
    for (const Path& name : {Path("history-v1.json"), Path("logbook-v1.json"), gpu / "kernel-lines.json"})
        check_every_value_is_kept(stored_file("state" / name), read_if_possible(state.path / name));
}

TEST_CASE("a stored file may lack a field, and may have an unknown one") {
    const auto copy = [](const char* name, const char* field) {
        Document document = Document::parse(without_each_field(stored_file(name)).at(field));
        document["unknown"] = 1;
        return document.dump();
    };
    CHECK(decode_job(copy("jobs/2@gpuenv.json", "/details/driver")).details.gpus.size() == 2);
    CHECK(gate::decode_node_report(copy("reports/n1.json", "/gpus/0/serial")).verdict == Exit::problem);
    CHECK(gate::decode_node_report(copy("reports/n1.json", "/verdict")).verdict == Exit::unchecked);
    CHECK(health::decode_history(copy("state/history-v1.json", "/gpus/node/name")).value().contains("node"));
    const Scratch state;
    replace_file(state.path / "logbook-v1.json", copy("state/logbook-v1.json", "/drains/0/tried"));
    CHECK(health::load_logbook(state.path).drains.size() == 3);
}

TEST_CASE("no missing field of a stored file makes a fault pass") {
    for (const auto& [field, text] : without_each_field(stored_file("reports/n1.json"))) {
        INFO(field);
        gate::NodeReport report;
        if (!error_of([&report, &text = text] { report = gate::decode_node_report(text); }).empty()) continue;
        CHECK(report.verdict != Exit::fine);
        CHECK(report.gpus.at(0).standing.findings.at(0).status == health::Status::failed);
        CHECK(report.node == "n1");
    }
    // With one failure and nothing unchecked, losing that failure would make the logbook pass.
    const Document logbook =
        Document::parse(R"({"node": {"findings": {}, "unchecked": {"check": "", "status": "skipped"}},
        "gpus": {"GPU-1": {"checked": 1, "condition": {"findings": {"ecc": {"check": "ecc", "status": "failed"}},
                                                       "unchecked": {"check": "", "status": "skipped"}}}}})");
    const Scratch state;
    for (const auto& [field, text] : without_each_field(logbook)) {
        INFO(field);
        replace_file(state.path / "logbook-v1.json", text);
        if (!field.ends_with("/ecc")) CHECK(health::load_logbook(state.path).verdict() != Exit::fine);
    }
    replace_file(state.path / "logbook-v1.json", logbook.dump());
    CHECK(health::load_logbook(state.path).verdict() == Exit::problem);
}

TEST_CASE("a stored file with a wrong version or type is refused") {
    for (const char* patch : {R"({"version": 2})", R"({"version": 0})", R"({"version": "1"})", R"({"version": null})",
                              R"({"time": 1e300})", R"({"time": "now"})", R"({"details": 7, "standing": 7})"}) {
        INFO(patch);
        const auto patched = [&](const char* name) {
            Document document = stored_file(name);
            document.merge_patch(Document::parse(patch));
            return document.dump();
        };
        CHECK_THROWS_AS(decode_job(patched("jobs/2@gpuenv.json")), Error);
        CHECK_THROWS_AS(gate::decode_node_report(patched("reports/n1.json")), Error);
    }
}
