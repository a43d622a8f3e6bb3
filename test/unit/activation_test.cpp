#include "launch/activation.hpp"

#include <random>

#include "base/json.hpp"
#include "config/catalog.hpp"
#include "env/active_profile.hpp"
#include "env/expansion.hpp"
#include "env/variables.h"
#include "launch/saved_profile.hpp"
#include "launch/which_profile.hpp"
#include "support.hpp"

using namespace gpuenv;

namespace {

/// Random environments and profiles over a few names, so that they often meet.
class Generator {
public:
    Generator(unsigned seed, Path stack) : chance_(seed), stack_(std::move(stack)) {}

    Environment environment() {
        Environment made;
        for (int i = 0; i < 6; ++i) made[name()] = list();
        return made;
    }

    Json profile() {
        Json made = Json::object();
        for (const char* action : {"set", "default", "prepend", "append"}) {
            for (int i = below(3); i > 0; --i) made["env"][action][name()] = list();
        }
        if (below(2) == 0) made["env"]["unset"] = name();
        for (const char* part : {"cuda", "nccl", "python"}) {
            if (below(2) == 0) made[part] = stack_;
        }
        return made;
    }

private:
    int below(int limit) { return std::uniform_int_distribution(0, limit - 1)(chance_); }
    std::string pick(const Strings& choices) { return choices.at(below(static_cast<int>(choices.size()))); }
    std::string name() {
        return pick({"PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "XLA_FLAGS", "CUDA_HOME", "VIRTUAL_ENV", "A", "B"});
    }

    std::string list() {
        Strings entries;
        for (int i = below(4); i > 0; --i)
            entries.push_back(pick({"/a", "/b", "/usr/lib", "", "x y", "%40@=\n", "é", stack_ / "bin"}));
        return join(entries, ":");
    }

    std::mt19937 chance_;
    Path stack_;
};

Environment under(const Config& config, const std::string& name, const Environment& job) {
    return environment_under(config, {name, ""}, job);
}

}  // namespace

TEST_CASE("applying any profiles and undoing them restores the environment") {
    const Scratch stack;
    for (const char* directory : {"bin", "lib64", "nvvm/libdevice"})
        std::filesystem::create_directories(stack.path / directory);
    for (const char* file : {"bin/nvcc", "bin/python", "lib64/libnccl.so.2"})
        std::filesystem::copy_file("/bin/true", stack.path / file);

    for (unsigned seed = 0; seed < 400; ++seed) {
        INFO("seed " << seed);
        Generator generator(seed, stack.path);
        const Config config =
            config_of(json_text({{"profiles", {{"a", generator.profile()}, {"b", generator.profile()}}}}));
        const Environment job = generator.environment();
        const Environment with_a = under(config, "a", job);
        REQUIRE(text_of(with_a, "GPUENV_PROFILE") == "a");
        REQUIRE(bare_environment(with_a) == job);
        REQUIRE(under(config, "a", with_a) == with_a);
        REQUIRE(under(config, "b", with_a) == under(config, "b", job));
        const auto saved =
            saved_config({{saved_profile_variable, *save_profile(config, "a", "gpu", false)}}, "A", "gpu");
        REQUIRE(under(saved.value(), "a", job) == with_a);
    }
}

TEST_CASE("undoing keeps what the job changed since") {
    const Config config = config_of(
        R"({"profiles": {"p": {"env": {"set": {"A": "1", "B": "1", "XLA_FLAGS": "-p"}, "prepend": {"PATH": ["/p", "/y"]}}}}})");
    Environment job = under(config, "p", {{"PATH", "/x:/y"}});
    CHECK(job["PATH"] == "/p:/y:/x");
    job["PATH"] = "/mine:" + job["PATH"];
    job["XLA_FLAGS"] += " -mine";
    job["A"] = "mine";
    CHECK(bare_environment(job) == Environment{{"PATH", "/mine:/x:/y"}, {"XLA_FLAGS", "-mine"}, {"A", "mine"}});
}

TEST_CASE("a reference expands once, from the job, and no shell sees it") {
    const Environment job{{"A", "${B} $(id)"}, {"EMPTY", ""}};
    CHECK(expand("${A}/${EMPTY:-x}/${B:-}/$${A}/$A", job, "rule") == "${B} $(id)/x//${A}/$A");
    CHECK_MENTIONS(error_of([&] { expand("${B}", job, "rule"); }), "rule uses ${B}");
}

TEST_CASE("a state that is longer than one variable survives, and a cut one reads as damaged") {
    ActiveProfile active;
    active.changes["BIG"] = {std::string(120'000, ' '), std::nullopt};
    Environment environment;
    write_active_profile(active, environment);
    CHECK(read_active_profile(environment) == active);
    environment.erase("GPUENV_UNDO_3");
    CHECK(!read_active_profile(environment));
}

TEST_CASE("a job's profile follows a new job only into the same partition") {
    const Environment enclosing{{profile_name_variable, "a"}, {"SLURM_JOB_PARTITION", "gpu"}};
    const Environment submitted = patched(enclosing, pass_on_name(std::nullopt, enclosing, true));
    const Config config;
    const auto name_for_step = [&](const Value& option, const std::string& partition) {
        return which_profile(Purpose::start_step, option, partition, submitted,
                             [&]() -> const Config& { return config; })
            .name;
    };
    CHECK(name_for_step(std::nullopt, "gpu") == "a");
    CHECK(!name_for_step(std::nullopt, "other"));
    CHECK(name_for_step("b", "gpu") == "b");
}

TEST_CASE("a saved profile serves only where the config would have given it") {
    const Config config =
        config_of(R"({"profiles": {"a": {}, "b": {}}, "partitions": [{"match": "g*", "allow": "b"}]})");
    const Environment job{{saved_profile_variable, *save_profile_for_any_partition(config, "a")}};
    CHECK(saved_config(job, "a", "other"));
    CHECK(job.at(saved_profile_variable).find_first_of(" ,\"'\n{") == std::string::npos);
    CHECK(!saved_config(job, "a", "gpu"));
    CHECK(!saved_config(job, "b", "other"));
    CHECK(!saved_config(job, std::nullopt, "other"));
    CHECK(!saved_config({{saved_profile_variable, R"({"rules": 1)"}}, "a", "other"));
}

TEST_CASE("which profile applies depends on why it is asked") {
    const Config config =
        config_of(R"({"profiles": {"usual": {}}, "partitions": {"match": "gpu", "default": "usual"}})");
    int reads = 0;
    const auto which = [&](Purpose purpose, const Value& named, const Environment& job) {
        return which_profile(purpose, named, "gpu", job,
                             [&]() -> const Config& {
                                 ++reads;
                                 return config;
                             })
            .name;
    };
    Environment job{{"SLURM_JOB_ID", "7"}, {"GPUENV_PROFILE", "active"}, {"SLURM_GPUENV", "alias"}};
    ActiveProfile active;
    active.profile = "active";
    active.partition = "gpu";
    active.job = "7";
    write_active_profile(active, job);

    CHECK(which(Purpose::start_step, "typed", job) == "typed");
    CHECK(which(Purpose::start_step, {}, job) == "active");
    CHECK(which(Purpose::start_step, {}, patched(job, {{"GPUENV", "exported"}})) == "exported");
    CHECK(which(Purpose::start_step, {}, patched(job, {{"SLURM_GPUENV", "auto"}})) == "auto");
    CHECK(which(Purpose::start_step, {}, patched(job, {{"SLURM_JOB_ID", "8"}})) == "alias");
    CHECK(which(Purpose::repair, {}, patched(job, {{"GPUENV", "exported"}})) == "active");
    CHECK(which(Purpose::repair, {}, {{"SLURM_GPUENV", "alias"}}) == "alias");
    CHECK(reads == 0);
    CHECK(which(Purpose::preview_job, {}, job) == "usual");
    CHECK(which(Purpose::start_step, {}, {}) == "usual");
}
