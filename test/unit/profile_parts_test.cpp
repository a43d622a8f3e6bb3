// What the parts of a profile give a job, and why a part is refused.
#include "pretend_cluster.hpp"

using namespace gpuenv;

namespace {

PretendTask job_with_profile(PretendCluster& cluster, const Json& profile, const Environment& variables = {}) {
    cluster.configure(json_text({{"profiles", {{"p", profile}}}}));
    return cluster.job({"p", "plain", variables});
}

}  // namespace

TEST_CASE("a missing part fails the job, and is named") {
    PretendCluster cluster;
    for (const char* key : {"cuda", "host_compiler", "cudnn", "nccl", "python"}) {
        INFO(key);
        CHECK_SAYS(job_with_profile(cluster, {{key, "/opt/absent"}}).refusal, "profile \"p\": there is no ",
                   "/opt/absent");
    }
}

TEST_CASE("a variable that the job lacks fails the job") {
    PretendCluster cluster;
    CHECK_SAYS(job_with_profile(cluster, {{"python", "/data/${PROJECT}/venv"}}).refusal,
               "profiles.p.python uses ${PROJECT}");
}

TEST_CASE("a place without one network plugin that NCCL can open is refused") {
    struct Row {
        Strings files;
        std::string place, words;
    };
    const std::vector<Row> table{
        {{}, ".", "there is no network plugin"},
        {{"libnccl-net-a.so", "libnccl-net-b.so"}, ".", "holds several network plugins"},
        {{"libofi.so"}, "libofi.so", "NCCL opens only files named"},
    };
    for (const auto& [files, place, words] : table) {
        PretendCluster cluster;
        for (const std::string& file : files) cluster.write(file);
        CHECK_SAYS(job_with_profile(cluster, {{"nccl_net", {{"plugin", cluster.path / place}}}}).refusal, words);
    }
}

TEST_CASE("the job's own network plugin stays") {
    PretendCluster cluster;
    const Json profile{{"nccl_net", {{"plugin", cluster.write("ofi/lib/libnccl-net-ofi.so")}}}};
    const Path own = cluster.write("own/libnccl-net.so").parent_path();
    CHECK(job_with_profile(cluster, profile)["NCCL_NET_PLUGIN"] == "ofi");
    CHECK(job_with_profile(cluster, profile, {{"LD_LIBRARY_PATH", own}})["NCCL_NET_PLUGIN"] == "none");
    CHECK(job_with_profile(cluster, profile, {{"NCCL_NET_PLUGIN", "x"}})["NCCL_NET_PLUGIN"] == "x");
}
