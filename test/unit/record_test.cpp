#include <catch2/catch.hpp>
#include <memory>

#include "record/observation.hpp"
#include "record/outside_job.hpp"
#include "record/programs.hpp"

using namespace gpuenv;

namespace {

/// Writes a process's notes as the preload library does. Each has "|" in place of a NUL.
void write_notes(notes& all, const Strings& texts) {
    std::uint64_t parent = 0;
    for (std::string text : texts) {
        std::replace(text.begin(), text.end(), '|', '\0');
        add_note(&all, parent, {text.data(), text.size()});
        parent = note_id(parent, {text.data(), text.size()});
    }
}

Program program_with(const std::string& path, const Strings& libraries, const Strings& not_loaded = {}) {
    Program program;
    program.path = path;
    for (const std::string& name : libraries) program.libraries.push_back({name, "/lib/" + name, ""});
    program.not_loaded = not_loaded;
    return program;
}

}  // namespace

TEST_CASE("a writer leaves the job's cgroups for where Slurm itself goes") {
    CHECK(cgroup_outside_job("/slurm_n1/uid_1000/job_12", false) == "/");
    CHECK(cgroup_outside_job("/slurm/uid_1000/job_12/step_batch", false) == "/");
    CHECK(cgroup_outside_job("/system.slice/slurmd.service", false) == std::nullopt);
    for (const std::string job : {"job_12", "sE7XK0CRWT4R00"}) {
        CHECK(cgroup_outside_job("/system.slice/slurmstepd.scope/" + job + "/step_0/slurm", true) ==
              "/system.slice/slurmstepd.scope/system");
    }
    CHECK(cgroup_outside_job("/system.slice/slurmstepd.scope/system", true) == std::nullopt);
}

TEST_CASE("equal ranks take the room of one, and a rank that differs is a program of its own") {
    const auto all = std::make_unique<notes>();
    const Strings rank{"P/bin/a|/bin/a|LOADEDMODULES=x:y|", "Rlibcuda.so.1|", "L/lib/libcuda.so.1|libcuda.so.1|1|"};
    write_notes(*all, rank);
    const std::uint32_t used = all->used;
    for (int count = 0; count < 1000; ++count) write_notes(*all, rank);
    CHECK(all->used == used);
    write_notes(*all, {rank[0], rank[1], "Rlibcudnn.so.9|"});
    const Observation seen = read_notes(*all);
    REQUIRE(seen.programs.size() == 2);
    CHECK(program_from_notes(seen.programs[0]).modules == Strings{"x", "y"});
    CHECK(program_from_notes(seen.programs[0]).not_loaded.empty());
    CHECK(program_from_notes(seen.programs[1]).not_loaded == Strings{"libcuda.so.1", "libcudnn.so.9"});
}

TEST_CASE("a request without a version is met by any version, and one with a version only by that") {
    const auto all = std::make_unique<notes>();
    write_notes(*all, {"P/a|/a|", "Rlibcudnn.so|", "Rlibcudnn.so.8|", "Rlibcudnn.so.9.1.0|", "Rlibcudnn_ops.so.9|",
                       "L/lib/libcudnn.so.9|libcudnn.so.9|1|"});
    CHECK(program_from_notes(read_notes(*all).programs.at(0)).not_loaded ==
          Strings{"libcudnn.so.8", "libcudnn_ops.so.9"});
}

TEST_CASE("an image is recorded without a registry's login") {
    const auto [given, recorded] = GENERATE(table<std::string, std::string>({
        {"docker://me:secret@host/a/b:1", "docker://host/a/b:1"},
        {"https://host/a.sif?token=secret", "https://host/a.sif"},
        {"docker://ubuntu@sha256:12ab", "docker://ubuntu@sha256:12ab"},
        {"/images/a@b.sif", "/images/a@b.sif"},
        {"a@b.sif", "a@b.sif"},
    }));
    const auto all = std::make_unique<notes>();
    write_notes(*all, {"I" + given + "|"});
    CHECK(read_notes(*all).images == Strings{recorded});
}

TEST_CASE("the main program is the last of those that came closest to the GPU") {
    JobRecord record;
    add_program(program_with("/usr/bin/nvidia-smi", {"libcuda.so.1"}), record);
    add_program(program_with("/usr/bin/nvtop", {"libnvidia-ml.so.1"}), record);
    CHECK(main_program(record) == nullptr);
    add_program(program_with("/check", {"libcuda.so.1", "libcudart.so.12"}), record);
    add_program(program_with("/train", {"libcuda.so.1"}), record);
    add_program(program_with("/plot", {"libcudart.so.12"}, {"libcuda.so.1"}), record);
    CHECK(main_program(record)->path == "/train");
}

TEST_CASE("a record gives back any bytes") {
    JobRecord record;
    record.job = "1";
    record.profile = "p";
    for (int byte = 1; byte < 256; ++byte) record.directory += static_cast<char>(byte);
    record.output = {"/caf\xC3\xA9", "/\xEE\xBE\x80", "/\xEE\xBF"};
    CHECK(decode_job(encode_job(record)) == record);
    CHECK(mentions(encode_job(record), "/caf\xC3\xA9"));
}
