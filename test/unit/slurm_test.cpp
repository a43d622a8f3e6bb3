#include "gate/allocation.hpp"
#include "slurm/gres.hpp"
#include "slurm/hostlist.hpp"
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
