#include "env/active_profile.hpp"
#include "env/state_codec.hpp"
#include "launch/frozen_project.hpp"
#include "launch/saved_profile.hpp"
#include "launch/submission.hpp"
#include "record/store.hpp"
#include "support.hpp"

using namespace gpuenv;

namespace {

struct Sample {
    std::string text;
    Value maybe;
    std::optional<Strings> list;
    std::map<std::string, Value> by_name;
    std::optional<Seconds> time;
    bool flag = true;

    bool operator==(const Sample&) const = default;
};
GPUENV_STATE_FIELDS(Sample, text, maybe, list, by_name, time, flag)

Sample full_sample() {
    std::string bytes;
    for (int byte = 1; byte < 256; ++byte) bytes += static_cast<char>(byte);
    return {.text = bytes,
            .maybe = "",
            .list = Strings{"", "end", "end@"},
            .by_name = {{"end", "+"}, {"BASH_FUNC_a%%", ""}},
            .time = Seconds(0.25),
            .flag = false};
}

}  // namespace

TEST_CASE("a job's state holds any byte, in characters that no tool changes") {
    const std::string text = encode_state(full_sample());
    CHECK(decode_state<Sample>(text) == full_sample());
    CHECK(!has_any(text, [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) == 0 && !contains(std::string("@=+%-./:_"), c);
    }));
}

TEST_CASE("an empty list in a job's state is not a missing one") {
    Sample sample;
    CHECK(decode_state<Sample>(encode_state(sample)) == sample);
    sample.list.emplace();
    CHECK(decode_state<Sample>(encode_state(sample)) == sample);
}

TEST_CASE("a job's state is read whole or not at all") {
    const std::string whole = encode_state(full_sample());
    for (std::size_t size = 0; size < whole.size(); ++size) REQUIRE(!decode_state<Sample>(whole.substr(0, size)));
    CHECK(decode_state<Sample>("2+@end@") == Sample());
    for (const char* text : {"1@text=a@end", "3+@end@", "2=a@", "2+@end@more", "2+@new=1@end@", "2+@text=%zz@end@",
                             "2+@text=%00@end@", "2+@text+@end@end@", "2+@list=a@end@", "2+@flag=yes@end@",
                             "2+@time=nan@end@", "2+@by_name+@=a@end@end@", "2+@by_name+@a%3db=c@end@end@"}) {
        INFO(text);
        CHECK(!decode_state<Sample>(text));
    }
}

TEST_CASE("the table of defaults gives a partition its first rule's") {
    const Config config = config_of(R"({"profiles": {"a": {}}, "partitions": [{"match": "gpu-own"},
        {"match": ["big", "gpu*"], "default": "a"}]})");
    const Environment job{{default_table_variable, default_table(config).value()}};
    CHECK(default_in_table(job, "gpu1") == "a");
    CHECK(!default_in_table(job, "gpu-own"));
    CHECK(!default_in_table(job, "cpu"));
    CHECK(!default_table(config_of(R"({"partitions": [{"match": "gpu"}]})")));
}

TEST_CASE("the profile and the project in a stored job record are read, in each format that records have had") {
    JobRecord first;
    first.saved_profile = percent_encode(R"({"file":"/c.json","is_default":true,"job_records":true,"timeout":7.5,
        "rules":[{"archs":[{"number":90,"suffix":"a"}],"match":["gpu"],"origin":"","profile":{"name":"p","aliases":[],
        "cuda":{"origin":"o","path":"/my cuda"},"cudnn":null,"deprecated":null,"host_compiler":null,"nccl":null,
        "env":[{"action":2,"name":"PATH","origin":"e","values":["/a",""]}],"library_path":false,"net_plugin":null,
        "modules":{"init":null,"load":["m"],"origin":"m","purge":true,"timeout":60.0,"use":[]},"python":null,
        "nccl_in_containers":null,"required_network":"","shadow":1}}]})");
    first.frozen_project = "/a%40b/env.json@%7b%7d@job";
    JobRecord second;
    second.saved_profile =
        "2+@file=/c.json@timeout=7.5@is_default=1@rules+@+@match+@=gpu@end@archs+@+@number=90@suffix=a@end@end@"
        "profile+@name=p@cuda+@path=/my%20cuda@origin=o@end@required_network=@library_path=0@shadow=1@modules+@"
        "timeout=60@purge=1@use+@end@load+@=m@end@origin=m@end@env+@+@action=2@name=PATH@values+@=/a@=@end@origin=e@"
        "end@end@end@end@end@job_records=1@end@";
    second.frozen_project = "2+@content+@file=/a%40b/env.json@text=%7b%7d@end@is_submitted=1@end@";

    for (const JobRecord& record : {first, second}) {
        const Config config = saved_config(state_of(record), std::nullopt, "gpu").value();
        const Profile& profile = config.profiles.at("p");
        CHECK(config.modules.timeout == Seconds(7.5));
        CHECK(config.partitions.at(0).archs.at(0).name() == "sm_90a");
        CHECK(profile.cuda.value().path == "/my cuda");
        CHECK(profile.env.at(0).action == EnvRule::Action::prepend);
        CHECK(profile.env.at(0).values == Strings{"/a", ""});
        CHECK(profile.modules.value().load == Strings{"m"});
        CHECK(profile.modules.value().use == Strings());
        CHECK(profile.required_network == "");
        CHECK(profile.library_path == false);
        CHECK(profile.shadow == Shadow::path);
        const FrozenProject project = frozen_project(state_of(record)).value();
        CHECK(project.content.file == "/a@b/env.json");
        CHECK(project.content.text == "{}");
        CHECK(project.is_submitted);
    }
}

TEST_CASE("a job whose project cannot be read is refused, and told why") {
    const Environment job{{frozen_project_variable, "/env.json@%7b%7d@job"}};
    CHECK_MENTIONS(error_of([&] { with_frozen_project({}, "/env.json", job); }), frozen_project_variable);
}
