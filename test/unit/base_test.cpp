#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/child_process.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "support.hpp"

using namespace gpuenv;

namespace {

Outcome run_shell(const std::string& script, double timeout = 60, const std::string& input = "") {
    return run({{"/bin/sh", "-c", script}, {"PATH=/usr/bin:/bin"}, Seconds(timeout), input});
}

}  // namespace

TEST_CASE("splitting keeps empty pieces, so joining gives the text back") {
    for (const char* text : {"", ":", "a", "a::b:", ":a"}) CHECK(join(split(text, ':'), ":") == text);
}

TEST_CASE("someone else's text cannot forge a line, and is cut between characters") {
    CHECK(printable("a\nb\x1b[2J") == R"(a\x0ab\x1b[2J)");
    CHECK(excerpt("  éé\né ", 3) == "é...");
    CHECK(quote(std::string(500, 'x')).size() < 90);
}

TEST_CASE("a quoted word reaches a shell unchanged") {
    for (const char* text : {"", "plain", "it's", "$(id) `id` \\ \"\n*", "~"}) {
        CHECK(run_shell("printf %s " + shell_quote(text)).output == text);
        CHECK(run_shell("printf %s " + shell_word(text)).output == text);
    }
}

TEST_CASE("the nearest name counts a swap as one mistake") {
    CHECK(nearest("CU142", {"cu118", "cu124", "cu130"}) == "cu124");
    CHECK(!nearest("x", {}));
}

TEST_CASE("numbers and versions are whole or refused") {
    for (const char* text : {"", "-1", "+1", "1x", " 1", "99999999999"}) CHECK(!parse_number(text));
    for (const char* text : {"", "0", "nan", "inf", "1e9", "1s"}) CHECK(!parse_positive(text, 100));
    for (const char* text : {"", "12.", ".4", "1.2.3.4", "v12"}) CHECK(!parse_version(text));
    CHECK(parse_version("550.90.07") == Version{550, 90, 7});
    for (const char* text : {"12.4.5.8", "12.4.5+cu124", "12.4.5rc1", "12.4.5.post1"})
        CHECK(leading_version(text) == Version{12, 4, 5});
    CHECK(!leading_version("v12"));
    CHECK(parse_version("12.10") > parse_version("12.9"));
}

TEST_CASE("a command gets its input and only its own environment") {
    const std::string input(300'000, 'x');
    const Outcome outcome = run_shell("cat; echo ${HOME-unset} >&2; exit 3", 60, input);
    CHECK(outcome.output == input);
    CHECK(outcome.errors == "unset\n");
    CHECK(outcome.describe() == "exited with status 3");
}

TEST_CASE("each way that a command can end is told apart") {
    CHECK(run_shell("kill -SEGV $$").end == Outcome::End::killed);
    CHECK(run_shell("trap '' TERM; sleep 100", 0.1).end == Outcome::End::timed_out);
    CHECK(run_shell("cat /dev/zero").end == Outcome::End::flooded);
    CHECK(run_shell("exit 0", 60, std::string(1 << 20, 'x')).succeeded());
}

TEST_CASE("a command that cannot be started is told apart from one that fails", "[vfork]") {
    CHECK(run({{"/absent"}, {}, Seconds(60)}).end == Outcome::End::not_started);
}

TEST_CASE("a daemon that a command leaves behind does not keep the caller waiting") {
    CHECK(run_shell("sleep 100 & echo done", 50).succeeded());
}

TEST_CASE("descriptors are closed with and without close_range, even in a full table") {
    for (const auto close_from : {close_descriptors_from, close_listed_descriptors_from}) {
        constexpr int first = 5;
        const int kept = GENERATE(-1, 2, 5, 6, 700);
        constexpr int limit = 1000;  // More than one read of /proc/self/fd lists.
        const pid_t child = fork();
        if (child == 0) {
            const rlimit table{limit, limit};
            if (setrlimit(RLIMIT_NOFILE, &table) != 0) _exit(1);
            while (open("/dev/null", O_RDONLY) >= 0) continue;
            if (!close_from(first, kept)) _exit(2);
            for (int fd = 0; fd < limit; ++fd) {
                if ((fcntl(fd, F_GETFD) >= 0) != (fd < first || fd == kept)) _exit(3);
            }
            _exit(0);
        }
        int status = -1;
        waitpid(child, &status, 0);
        CHECK(status == 0);
    }
}

TEST_CASE("a file is replaced whole, and is read only up to its limit") {
    const Scratch scratch;
    replace_file(scratch.path / "a", "first");
    replace_file(scratch.path / "a", "second");
    CHECK(read_file(scratch.path / "a", 6) == "second");
    CHECK(matching_entries(scratch.path, "*").size() == 1);
    CHECK_MENTIONS(error_of([&] { read_file(scratch.path / "a", 5); }), "larger than the limit");
    CHECK_MENTIONS(error_of([&] { replace_file(scratch.path / "absent/a", ""); }), "cannot write");
}
