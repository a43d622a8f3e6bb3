#include "setup/draft.hpp"
#include "setup/prolog_scripts.hpp"
#include "support.hpp"

using namespace gpuenv;
using namespace gpuenv::setup;

TEST_CASE("validate finds the gate behind each usual way to call scripts, and not where it would not run") {
    const Scratch site;
    const Path gate = site.write("libexec/gpuenv/prolog", "#!/bin/sh\n");
    site.write("prolog.d/10-other", "#!/bin/sh\nexec $0\n");
    std::filesystem::create_symlink(gate, site.path / "prolog.d/50-gate");
    site.write("dotted/50-gate.sh", "#!/bin/sh\n/usr/bin/gpuenv --config /a.json gate\n");
    site.write("other.d/10-other", "#!/bin/sh\n# gpuenv gate\nlogger gpuenv\n");
    const Path plain = site.write("plain.d/50-gate", "gpuenv gate\n");
    std::filesystem::permissions(plain, std::filesystem::perms::owner_read);

    // "@" stands for the site's directory.
    const std::vector<std::pair<std::string, bool>> scripts{
        {"for f in @/prolog.d/*; do \"$f\" || exit; done", true},
        {"dir=\"@/dotted\"\nfor f in \"${dir}\"/*.sh; do $f; done", true},
        {"for f in \"$(dirname \"$0\")\"/prolog.d/*; do $f; done", true},
        {"for f in $0.d/*; do $f; done", true},
        {"for f in ${DIR:-@/prolog.d}/*; do $f; done", true},
        {"cd @/prolog.d && for f in *; do ./$f; done", true},
        {"exec run-parts --exit-on-error @/prolog.d", true},
        {"find @/dotted -type f | sort | while read f; do $f; done", true},
        {"/opt/own-run-parts.sh @/prolog.d", true},
        {"@/prolog.d/50-gate", true},
        {"for f in @/plain.d/*; do . $f; done", true},
        {"for f in @/plain.d/*; do [ -x $f ] && $f; done", false},
        {"[ -d @/prolog.d ] || exit\nfor f in @/prolog.d/*.sh; do $f; done", false},
        {"run-parts @/dotted", !is_file("/etc/debian_version")},
        {"run-parts @/other.d", false},
        {"# @/libexec/gpuenv/prolog\n$0", false}};
    for (const auto& row : scripts) {
        INFO(row.first);
        const Path prolog = site.write("prolog", "#!/bin/sh\n" + join(split(row.first, '@'), site.path.native()));
        CHECK(!way_to_gate(prolog).empty() == row.second);
    }
}

TEST_CASE("a prolog that drops the gate's exit status is noticed") {
    for (const char* script : {"for f in d/*; do $f; done; exit 0", "for f in d/*; do\n \"$f\" || true\ndone",
                               "/usr/libexec/gpuenv/prolog || :"})
        CHECK(loses_status(script));
    for (const char* script : {"for f in d/*; do $f || exit; done", "#!/bin/sh -e\nfor f in d/*; do $f; done",
                               "set -eu\nfor f in d/*; do $f; done", "for f in d/*; do $f || rc=1; done; exit $rc",
                               "exec run-parts d", "/usr/libexec/gpuenv/prolog"})
        CHECK_FALSE(loses_status(script));
}

TEST_CASE("validate takes a draft for what it is, and checks it with the rest of the site's config") {
    const std::vector<ConfigText> site{
        {"/etc/g/gpuenv.json", R"({"version": 1, "profiles": {"a": {"aliases": "old"}}})"},
        {"/etc/g/conf.d/10-b.json", R"({"profiles": {"b": {"extends": "a"}}})"},
        {"/etc/g/conf.d/20-c.json", R"({"profiles": {"c": {"extends": "b"}}})"}};
    struct Row {
        const char* text;
        const char* destination;
        DraftKind kind;
        const char* problem;
    };
    for (const Row& row : std::vector<Row>{
             {R"({"version": 1, "profiles": {"a": {"extends": "d"}, "d": {}}})", "", DraftKind::config, ""},
             {R"({"version": 1, "profiles": {"d": {}}})", "", DraftKind::config, "10-b.json:1"},
             {R"({"profiles": {"d": {}}})", "/etc/g/gpuenv.json", DraftKind::config, "10-b.json:1"},
             {R"({"partitions": [{"match": "gpu", "default": "c"}]})", "", DraftKind::drop_in, ""},
             {R"({"partitions": [{"match": "gpu", "default": "d"}]})", "", DraftKind::drop_in, "source:1"},
             {R"({"profiles": {"d": {"aliases": "old"}}})", "", DraftKind::drop_in, "already a name"},
             {R"({"profles": {}})", "", DraftKind::drop_in, "source:1"},
             {R"({"profiles": )", "", DraftKind::drop_in, "not valid JSON"},
             {R"({"version": 1, "gate": {}})", "/etc/g/conf.d/15-d.json", DraftKind::drop_in, ""},
             {R"({"profiles": {"d": {}}})", "/etc/g/conf.d/10-b.json", DraftKind::drop_in, "20-c.json:1"},
             {R"({"extends": "c", "python": ".venv"})", "", DraftKind::project, ""},
             {R"({"extends": "d"})", "", DraftKind::project, "extends"},
             {R"({"pyhton": ".venv"})", "", DraftKind::project, "python"}}) {
        INFO(row.text);
        const DraftCheck check = check_draft({{"/tmp/x/source", row.text}, row.destination}, site);
        CHECK(check.kind == row.kind);
        CHECK(check.problems.empty() == std::string(row.problem).empty());
        CHECK_MENTIONS(join(check.problems, "\n"), row.problem);
    }
}

TEST_CASE("validate does not let an error that is installed already stop the draft that repairs it") {
    for (const char* broken : {"{", R"({"gate": {"mode": "on"}})"}) {
        const std::vector<ConfigText> site{{"/etc/g/gpuenv.json", "{}"}, {"/etc/g/conf.d/a.json", broken}};
        const DraftCheck check = check_draft({{"/tmp/x/source", R"({"gate": {"mode": "observe"}})"}}, site);
        CHECK(check.problems.empty());
        CHECK(check.warnings.size() == 1);
        CHECK_FALSE(check_draft({site.back()}, site).problems.empty());
    }
}
