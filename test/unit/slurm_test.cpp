#include "gate/allocation.hpp"
#include "slurm/gres.hpp"
#include "slurm/hostlist.hpp"
#include "slurm/node_lines.hpp"
#include "support.hpp"

using namespace gpuenv;
using namespace gpuenv::health;

TEST_CASE("Slurm's files are read in each way that Slurm lets them be written") {
    const Scratch directory;
    replace_file(directory.path / "lab.conf", "Prolog=/a\r\n");
    replace_file(directory.path / "slurm.conf",
                 "ClusterName = Lab # Prolog=/b\n\n"
                 "NodeName=n1\tReason=\"a = b\" Gres =gpu:1,\\\nshard:2 \\ # more\n  Weight= 1\n"
                 "include %c.conf\nLast=1\\");
    CHECK(read_slurm_settings(directory.path / "slurm.conf") ==
          std::vector<SlurmLine>{{{"clustername", "Lab"}},
                                 {{"nodename", "n1"}, {"reason", "a = b"}, {"gres", "gpu:1,shard:2"}, {"weight", "1"}},
                                 {{"prolog", "/a"}},
                                 {{"last", "1"}}});
}

TEST_CASE("Slurm's lists of hosts and of GRES are read in each of their forms") {
    CHECK(expand_hostlist("gpu[08-10,3],login,r[1-2]n[1]") ==
          Strings{"gpu08", "gpu09", "gpu10", "gpu3", "login", "r1n1", "r2n1"});
    CHECK(expand_hostlist("n[0-2000000000]").size() == 65536);
    CHECK(expand_hostlist("r[0-2000000000]n[0-2000000000]x[1-2k],login") == Strings{"login"});
    CHECK(count_gpus("gpu:a100:4(S:0-1),gpu:t4:1,shard:8") == 5);
    CHECK(count_gpus("(null)") == 0);
    CHECK(gate::allocated_gpus({{"SLURM_JOB_GPUS", "0"}, {"ROCR_VISIBLE_DEVICES", "0"}}).empty());
    CHECK(gate::allocated_gpus({{"CUDA_VISIBLE_DEVICES", "NoDevFiles"}}).empty());
}

TEST_CASE("a node's address is found without slurmctld, in each way that Slurm can be given it") {
    const std::vector<SlurmLine> conf{
        {{"nodename", "a[1-3]"}, {"nodeaddr", "192.0.2.[7-9]"}, {"nodehostname", "x[1-3]"}},
        {{"nodename", "b[1-2]"}, {"nodehostname", "host"}},
        {{"nodename", "c[1-3]"}}};
    const TextMap addresses{{"a2", "192.0.2.8"},   {"b2", "host"}, {"c1", "192.0.2.1"},
                            {"c2", "2001:db8::2"}, {"c3", "c3"},   {"d", "d"}};
    for (const auto& [node, address] : addresses)
        CHECK(configured_address(node, "c10:192.0.2.10:ten,c1:192.0.2.1:one,c2:[2001:db8::2]:two", conf) == address);
}

TEST_CASE("cloud nodes are found also by the lines for NodeName=DEFAULT") {
    CHECK(cloud_nodes({{{"nodename", "a"}},
                       {{"nodename", "DEFAULT"}, {"state", "CLOUD"}},
                       {{"nodename", "DEFAULT"}, {"gres", "gpu:2"}},
                       {{"nodename", "b"}},
                       {{"nodename", "c"}, {"state", "UNKNOWN"}}}) == TextMap{{"b", "gpu:2"}});
}

TEST_CASE("SLURM_CLUSTERS chooses the cluster of a user's jobs if it names one, and nothing else") {
    const Scratch directory;
    const std::string conf = directory.write("slurm.conf", "ClusterName=Here\n");
    for (const auto& [chosen, cluster] : TextMap{{"", "here"}, {"There", "there"}, {"all", "here"}, {"a,b", "here"}}) {
        const Environment user{{"SLURM_CONF", conf}, {"SLURM_CLUSTERS", chosen}};
        CHECK(SlurmSite::of_users_jobs(user).cluster() == cluster);
        CHECK(SlurmSite(user).cluster() == "here");
    }
}
