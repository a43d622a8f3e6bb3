#include "base/file_work.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/file_fetch.hpp"
#include "config/config_files.hpp"
#include "support.hpp"

using namespace gpuenv;

TEST_CASE("work on files gives back any bytes") {
    const Strings bytes{"", "3:=0", std::string("\0\xff", 2), std::string(300'000, ':'), ""};
    CHECK(FileWork([&] { return Strings(bytes); }).result(Seconds(100)) == bytes);
    CHECK_MENTIONS(FileWork([] { return Strings{read_file("/proc/version", 4096)}; }).result(Seconds(100)).at(0),
                   "Linux");
}

TEST_CASE("work on files shares no memory with its caller, and runs once even if it fails") {
    const Scratch directory;
    int runs = 0;
    FileWork failing([&] {
        replace_file(directory.path / "runs", read_if_possible(directory.path / "runs") + "x");
        ++runs;
        return Strings{read_file("/absent", 1)};
    });
    CHECK_MENTIONS(error_of([&] { failing.result(Seconds(100)); }), "/absent");
    CHECK(runs == 0);
    CHECK(read_if_possible(directory.path / "runs") == "x");
}

TEST_CASE("work that is killed gives an error, and no empty result") {
    FileWork killed([] { return Strings(kill(getpid(), SIGKILL)); });
    CHECK_MENTIONS(error_of([&] { killed.result(Seconds(100)); }), "killed");
}

TEST_CASE("work on a file that hangs is left behind, and the file is named") {
    FileWork slow([] {
        const FileAccess watched("/slow");
        sleep(1000);
        return Strings();
    });
    // On a busy machine, the child may not have reached the file at first.
    std::string error;
    for (int turn = 0; turn < 600 && !mentions(error, "/slow"); ++turn)
        error = error_of([&] { slow.result(Seconds(0.1)); });
    CHECK_MENTIONS(error, "/slow");
}

TEST_CASE("a fetch reads files and directories as the plain functions do") {
    const Scratch directory;
    const Path& root = directory.path;
    for (int number = 0; number < 200; ++number) replace_file(root / fmt::format("{}.json", number), "{}");
    replace_file(root / ".hidden.json", "");
    replace_file(root / "full", std::string(fetch_size_limit, 'x'));
    replace_file(root / "large", std::string(fetch_size_limit + 1, 'x'));
    REQUIRE(mkfifo((root / "fifo").c_str(), 0600) == 0);

    FileFetch fetch({root, root / "large", root / "fifo", root / "absent", root / "full", root / "7.json"});
    const std::vector<Fetched>& all = fetch.result(Seconds(100));
    CHECK(all.at(0).entries("*.json") == matching_entries(root, "*.json"));
    for (const Fetched& one : {all[0], all[1], all[2], all[3]})
        CHECK(error_of([&] { (void)one.text(); }) == error_of([&] { read_file(one.path, fetch_size_limit); }));
    CHECK(all.at(4).text().size() == fetch_size_limit);
    CHECK(all.at(5).text() == "{}");
    CHECK_MENTIONS(error_of([&] { (void)all[5].entries("*"); }), "Not a directory");
}

TEST_CASE("a config can be read through a descriptor") {
    const Scratch directory;
    replace_file(directory.path / "gpuenv.json", R"({"profiles": {"p": {}}})");
    const Descriptor root(open(directory.path.c_str(), O_PATH | O_CLOEXEC));
    const Descriptor file(open((directory.path / "gpuenv.json").c_str(), O_RDONLY | O_CLOEXEC));
    CHECK(ConfigReading("/gpuenv.json", fmt::format("/proc/self/fd/{}", root.get())).config().profiles.contains("p"));
    CHECK(load_config(fmt::format("/dev/fd/{}", file.get())).profiles.contains("p"));
}
