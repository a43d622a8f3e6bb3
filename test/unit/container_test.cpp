#include "container/container_split.hpp"
#include "container/runtimes/apptainer_call.hpp"
#include "support.hpp"

using namespace gpuenv;

TEST_CASE("Apptainer's options are told from their values, and from the program's") {
    const auto call = [](const char* line) { return container::read_call(words(line), {}); };
    CHECK(call("apptainer -c exec run i").first_option == 4);
    CHECK(call("apptainer -s instance start i name").first_option == 4);
    CHECK(call("apptainer exec -B /a instance://one true").joins_instance);
    CHECK(call("apptainer exec -c -W /tmp --pwd=/ -ew i").is_writable);
    CHECK(call("apptainer run --runscript-timeout 1m --writable i").is_writable);
    CHECK(call("apptainer exec -cB/we --compat i").cleans_environment);
    for (const char* line :
         {"apptainer exec -B/we i", "apptainer exec --env -w i", "apptainer exec i ls -w",
          "apptainer exec --writable=false i", "apptainer exec --writable-tmpfs i", "apptainer exec -w=0 i"}) {
        INFO(line);
        CHECK_FALSE(call(line).is_writable);
    }
    for (const char* line :
         {"apptainer", "apptainer -c", "apptainer build exec", "apptainer instance list", "apptainer help run"}) {
        INFO(line);
        CHECK_FALSE(call(line).starts_program);
    }
}

TEST_CASE("OCI mode comes from an option, a variable or the config, and only in SingularityCE") {
    using container::OciMode;
    const auto is_oci = [](const char* line, OciMode mode, const Environment& environment = {}) {
        return container::read_call(words(line), environment, mode).is_oci;
    };
    CHECK(is_oci("singularity exec --oci i", OciMode::off));
    CHECK(is_oci("singularity exec i", OciMode::on));
    CHECK_FALSE(is_oci("singularity exec i --oci", OciMode::off));
    CHECK_FALSE(is_oci("singularity exec --no-oci i", OciMode::on));
    CHECK_FALSE(is_oci("singularity exec i", OciMode::on, {{"SINGULARITY_NO_OCI", "true"}}));
    CHECK_FALSE(is_oci("singularity exec i", OciMode::unknown_to_runtime, {{"SINGULARITY_OCI", "1"}}));

    const Environment both{{"APPTAINER_CONFIG_FILE", "/a"}, {"SINGULARITY_CONFIG_FILE", "/s"}};
    CHECK(container::config_named(words("singularity -s -c /own exec i"), both, false) == "/own");
    CHECK(container::config_named(words("singularity exec -c i"), both, false) == "/s");
    CHECK(container::config_named(words("singularity exec -c i"), both, true) == "/a");
}

TEST_CASE("a setting is plain unless it names the host's files or software") {
    ActiveProfile active;
    active.settings = {"https_proxy", "OMP_NUM_THREADS", "HF_HOME", "CXXFLAGS", "OMPI_CC", "NCCL_NET_PLUGIN"};
    for (const auto& [name, value] : TextMap{{"https_proxy", "http://proxy:3128/"},
                                             {"OMP_NUM_THREADS", "4"},
                                             {"NCCL_NET", "IB"},
                                             {"NCCL_TOPO_FILE", "/etc/topology.xml"},
                                             {"NCCL_IB_ADDR_RANGE", "10.1.0.0/16"},
                                             {"APPTAINER_CACHEDIR", "/scratch/cache"},
                                             {"UCX_TLS", "rc"}}) {
        INFO(name);
        CHECK(is_plain_setting(name, value, active));
    }
    for (const auto& [name, value] : TextMap{{"HF_HOME", "/scratch"},
                                             {"CXXFLAGS", "-O3"},
                                             {"OMPI_CC", "icx"},
                                             {"NCCL_HOME", "/opt/nccl"},
                                             {"NCCL_GRAPH_FILE", "/etc/graph.xml"},
                                             {"NCCL_NET_PLUGIN", "ofi"},
                                             {"NCCL_NET", "OFI"},
                                             {"FI_OPTIONS", "a=1,dir=/opt/fabric"},

                                             {"FROM_A_MODULE", "1"}}) {
        INFO(name);
        CHECK_FALSE(is_plain_setting(name, value, active));
    }
}

TEST_CASE("the links of an image lead to its own files") {
    const Scratch root;
    std::filesystem::create_directories(root.path / "usr/lib");
    std::filesystem::create_symlink("usr/lib", root.path / "lib");
    std::filesystem::create_symlink("/lib/libc-2.so", root.path / "usr/lib/libc.so.6");
    std::filesystem::create_symlink("../../../../etc", root.path / "usr/up");
    std::filesystem::create_symlink("loop", root.path / "loop");
    CHECK(resolved_under(root.path, "/lib/libc.so.6") == root.path / "usr/lib/libc-2.so");
    CHECK(resolved_under(root.path, "/usr/up/passwd") == root.path / "etc/passwd");
    CHECK(resolved_under(root.path, "/loop") == root.path / "loop");
}
