#include "auto/account_limits.hpp"
#include "auto/node_needs.hpp"
#include "auto/partition_limits.hpp"
#include "auto/site_trees.hpp"
#include "auto/trial_job.hpp"
#include "doctor/script/nvcc_call.hpp"
#include "slurm/hostlist.hpp"
#include "support.hpp"

namespace gpuenv {
namespace {

const std::vector<NodeGroup> mixed_groups{{expand_hostlist("v[1-3]"), {"v100", "ib"}, "gpu:v100:4(S:0-1)", 32, 190000},
                                          {{"a1", "a2"}, {"a100", "ib", "new"}, "gpu:a100:2", 64, 500000},
                                          {{"h1"}, {"h100", "new"}, "gpu:h100:8", 96, 1000000},
                                          {{"l1"}, {"ib"}, "gpu:1", 16, 64000},
                                          {{"c1"}, {"new"}, "(null)", 128, 250000}};

script::BatchOptions options_of(std::string_view line) {
    return {script::options_in(line, 1)};
}

TEST_CASE("a job's own options leave it the nodes that Slurm would give it") {
    const TextMap table{{"", "a[1-2],c1,h1,l1,v[1-3]"},
                        {"-G1", "a[1-2],h1,l1,v[1-3]"},
                        {"--gres=gpu:4", "h1,v[1-3]"},
                        {"--gpus=A100:4", "a[1-2]"},
                        {"-N1 --gpus=4", "h1,v[1-3]"},
                        {"--gpus-per-task=2 --ntasks-per-node=3", "h1"},
                        {"-N1-4 --gpus=4 -n100", "a[1-2],h1,l1,v[1-3]"},
                        {"-G1 -n2 --ntasks-per-node=80", "a[1-2],h1,l1,v[1-3]"},
                        {"-G1 -N2 -n160 --ntasks-per-node=80", "h1"},
                        {"-G1 -N1 -n80 --overcommit", "a[1-2],h1,l1,v[1-3]"},
                        {"-G1 --mem=200G", "a[1-2],h1"},
                        {"-G1 -c 80", "h1"},
                        {"-C 'ib&new'", "a[1-2]"},
                        {"-C '[v100|h100]' -x v[2-3]", "h1,v1"},
                        {"-C '(v100|new)&ib'", "a[1-2],v[1-3]"},
                        {"-w v2,h1", "h1,v2"}};
    for (const auto& row : table) {
        Strings names;
        for (const NodeGroup& group : nodes_for_job(mixed_groups, options_of(row.first)))
            names.insert(names.end(), group.names.begin(), group.names.end());
        INFO(row.first);
        CHECK(as_hostlist(names) == row.second);
    }
}

/// The options of each trial, with " or " between them.
std::string trials_text(const script::BatchOptions& options) {
    Strings trials;
    for (const Strings& trial : trials_of(options, {"a1", "a2", "h1"})) trials.push_back(join(trial, " "));
    return join(trials, " or ");
}

/// `own` and `cluster` are as scontrol prints them.
PartitionLimits limits_of(const std::string& own, const std::string& cluster = "") {
    const auto unset = [&](const std::string& key) {
        return mentions(own, key) ? "" : " " + key + "PerNode=UNLIMITED";
    };
    return limits_in("PartitionName=p " + own + unset("DefMem") + unset("MaxMem") + "\n", cluster).at("p");
}

TEST_CASE("Slurm is asked about a job in a form that --test-only judges rightly") {
    const TextMap table{{"-G1 --contiguous --chdir=/ --export=NONE -G2", "--contiguous --gpus=2"},
                        {"-C a|b", "--constraint=a|b"},
                        {"-C ib&[a|(b&c)]", "--constraint=ib&a or --constraint=ib&(b&c)"},
                        {"-N2 -w h1", "--nodes=2 --nodelist=a1,h1"},
                        {"-w h1", "--nodelist=h1"}};
    for (const auto& row : table) CHECK(trials_text(options_of(row.first)) == row.second);
}

TEST_CASE("a job gets the CPUs that MaxMemPerCPU makes it take") {
    const auto raised = [](const char* line, const char* own, const char* cluster = "") {
        return trials_text(with_cpus_for_memory(options_of(line), limits_of(own, cluster), 9000));
    };
    CHECK(raised("--mem=4G", "MaxMemPerCPU=1000") == "--mem=4G --mincpus=5");
    CHECK(raised("--mem=4G --mincpus=8", "MaxMemPerCPU=1000") == "--mem=4G --mincpus=8");
    CHECK(raised("--mem=0", "MaxMemPerCPU=1000") == "--mem=0 --mincpus=9");
    CHECK(raised("-c2 --mem-per-cpu=2400", "MaxMemPerCPU=1000") == "--cpus-per-task=6 --mem-per-cpu=800");
    CHECK(raised("--mem-per-cpu=1000", "MaxMemPerCPU=1000") == "--mem-per-cpu=1000");
    CHECK(raised("", "", "DefMemPerNode   = 3000\nMaxMemPerCPU    = 1000\n") == "--mincpus=3");
    CHECK(raised("--mem=4G", "MaxMemPerCPU=UNLIMITED", "MaxMemPerCPU = 1000") == "--mem=4G");
}

TEST_CASE("a partition is dropped only for one that is sure to start the job") {
    struct Row {
        const char* kept;
        const char* dropped;
        const char* job;
        bool stands_in;
    };
    const std::vector<Row> table{
        {"State=UP AllowAccounts=ALL QoS=N/A MaxTime=UNLIMITED", "", "--time=UNLIMITED", true},
        {"State=DOWN", "State=UP", "", false},
        {"MaxTime=04:00:00", "MaxTime=2-00:00:00", "--time=1-00:00:00", false},
        {"MaxTime=04:00:00", "MaxTime=2-00:00:00", "--time=04:00:00", true},
        {"MaxTime=04:00:00", "", "--time=1-00:00:00 --time-min=01:00:00", true},
        {"MaxTime=04:00:00", "", "", true},
        {"MinNodes=2", "MinNodes=0", "-N1", false},
        {"MinNodes=2", "MinNodes=0", "", false},
        {"MinNodes=2", "MinNodes=0", "-N1-4", false},
        {"MinNodes=2", "MinNodes=2", "", true},
        {"MinNodes=2 MaxNodes=4", "MaxNodes=UNLIMITED", "-N2-4", true},
        {"MaxNodes=2", "MaxNodes=UNLIMITED", "-N1-4", false},
        {"MaxNodes=2", "MaxNodes=UNLIMITED", "", true},
        {"MaxMemPerNode=2000 DefMemPerCPU=900", "", "-c4", false},
        {"MaxMemPerNode=2000 DefMemPerCPU=900", "MaxMemPerNode=2000 DefMemPerCPU=900", "", true},
        {"MaxMemPerNode=2000 DefMemPerNode=1000", "", "", true},
        {"MaxMemPerNode=2000 DefMemPerNode=3000", "", "", false},
        {"MaxMemPerNode=2000", "", "--mem=2G", false},
        {"MaxMemPerNode=2000", "", "--mem=1G", true},
        {"MaxMemPerNode=2000", "", "--mem-per-cpu=1G", false},
        {"AllowAccounts=lab,ml", "AllowAccounts=ALL", "", false},
        {"AllowAccounts=lab,ml", "AllowAccounts=ALL", "--account=ML", true},
        {"AllowAccounts=lab", "AllowAccounts=lab", "", true},
        {"DenyQos=low", "AllowQos=ALL", "", false}};
    for (const Row& row : table) {
        INFO(row.kept << " " << row.job);
        CHECK(can_stand_in(limits_of(row.kept), limits_of(row.dropped), options_of(row.job)) == row.stands_in);
    }
    // There, the trial is refused.
    CHECK(can_stand_in(limits_of("AllowAccounts=lab", "EnforcePartLimits = ANY"), limits_of(""), {}));
}

TEST_CASE("a job without a time limit may get the longest default of its partitions") {
    const std::vector partitions{limits_of("DefaultTime=NONE"), limits_of("DefaultTime=1-00:00:00"),
                                 limits_of("DefaultTime=04:00:00")};
    CHECK(with_default_time({}, partitions).value("time") == "1-00:00:00");
    CHECK(with_default_time(options_of("--time=5"), partitions).value("time") == "5");
    CHECK(!with_default_time({}, {partitions.front()}).value("time"));
}

TEST_CASE("a job fits nodes that are out of service if they have all that it asks for") {
    const auto on = [](const char* line, const char* partition = "") {
        const auto options = options_of(std::string("-x v[1-3],l1,c1 ") + line);
        const auto found = allocation_among(nodes_for_job(mixed_groups, options), options, limits_of(partition));
        return found ? fmt::format("{} on {}", found->cpus, as_hostlist(found->nodes)) : "none";
    };
    CHECK(on("-G1 -c4") == "4 on a1");
    CHECK(on("-G4") == "1 on h1");
    CHECK(on("--gpus=a100:4") == "2 on a[1-2]");
    CHECK(on("--gpus=a100:4 -n1") == "none");
    CHECK(on("--gpus=a100:4", "MaxNodes=1") == "none");
    CHECK(on("-G9 -N1") == "none");
    CHECK(on("--gres=gpu:1 -N4") == "none");
    CHECK(on("--gres=gpu:1 -n4 --ntasks-per-node=2") == "4 on a[1-2]");
    CHECK(on("--gres=gpu:1 -n4 --ntasks-per-node=1") == "none");
    CHECK(on("--gpus-per-node=2 --ntasks-per-gpu=1 -n8") == "none");
    CHECK(on("-G4 --gpus-per-node=1") == "none");
    CHECK(on("--gres=gpu:a100:1 -n3 -c40") == "none");
    CHECK(on("--gres=gpu:2 -N2 --exclusive") == "128 on a[1-2]");
    CHECK(on("--gres=gpu:2", "JobDefaults=DefCpuPerGPU=40") == "80 on h1");
    CHECK(on("--gres=gpu:2 -c3", "MaxCPUsPerNode=2") == "none");
    CHECK(on("--gres=gpu:2", "JobDefaults=DefMemPerGPU=600000") == "none");
}

TEST_CASE("a job's size is what Slurm counts against a limit") {
    const auto size = [](const char* line, std::int64_t cpus, const char* partition = "") {
        const auto limits =
            limits_of(std::string("SelectTypeParameters=NONE ") + partition, "SelectTypeParameters = CR_CORE_MEMORY");
        Resources found = size_of({cpus, {"h1"}}, mixed_groups, options_of(line), limits);
        return fmt::format("{} {} {} {}", found["gres/gpu"], found["gres/gpu:h100"], found["mem"], found["billing"]);
    };
    CHECK(size("-G2 --mem=1G", 2) == "2 0 1024 2");
    CHECK(size("--gres=gpu:H100:2", 2) == "2 2 1000000 2");
    CHECK(size("-G1 --exclusive", 96, "DefMemPerCPU=10") == "8 8 960 96");
    CHECK(size("-G1 --mem-per-gpu=5", 96, "OverSubscribe=EXCLUSIVE") == "8 8 40 96");
    CHECK(size("-G2 --mem=8G", 2, "TRESBillingWeights=CPU=0.5,Mem=0.25G,GRES/gpu=10") == "2 0 8192 23");
}

TEST_CASE("a QOS's limit hides the same one of the other QOS and of the accounts") {
    const AccountLimits all{
        .associations = {{{"DefaultAccount", "lab"}, {"Account", "lab"}, {"QOS", "short"}, {"MaxTRES", "cpu=8"}},
                         {{"DefaultAccount", "lab"}, {"Account", "free"}, {"QOS", "normal,short"}},
                         {{"DefaultAccount", "lab"}, {"Account", "free"}, {"Partition", "p"}, {"DefaultQOS", "wide"}}},
        .accounts = {{{"Account", "lab"}, {"ParentName", "dept"}}, {{"Account", "dept"}, {"GrpTRES", "mem=1.5G"}}},
        .qos = {{{"Name", "short"}, {"MaxWall", "00:10:00"}, {"MaxTRESMins", "cpu=40"}},
                {{"Name", "wide"}, {"MaxTRES", "cpu=32"}, {"MaxTRESPerNode", "cpu=12"}},
                {{"Name", "over"}, {"Flags", "OverPartQOS"}, {"MaxTRES", "cpu=64"}},
                {{"Name", "double"}, {"LimitFactor", "2.000000"}},
                {{"Name", "large"}, {"MinTRES", "cpu=4"}},
                {{"Name", "closed"}, {"MaxJobsPU", "0"}}}};
    const auto broken = [&](const char* line, double cpus, const char* partition = "", double memory = 0) {
        const Resources size{{"cpu", cpus}, {"node", 4}, {"mem", memory}};
        return broken_limit(all, size, options_of(line), limits_of(partition)).value_or("none");
    };
    CHECK(broken("", 8, "", 1536) == "none");
    CHECK(broken("", 9) == R"(MaxTRES=cpu=8 of account "lab")");
    CHECK(broken("", 1, "", 1537) == R"(GrpTRES=mem=1.5G of account "dept")");
    CHECK(broken("--time=00:11:00", 1) == R"(MaxWall=00:10:00 of QOS "short")");
    CHECK(broken("--time=00:10:00", 5) == R"(MaxTRESMins=cpu=40 of QOS "short")");
    CHECK(broken("", 32, "QoS=wide") == "none");
    CHECK(broken("--account=FREE", 33) == R"(MaxTRES=cpu=32 of QOS "wide")");
    CHECK(broken("--qos=over", 48, "QoS=wide") == "none");
    CHECK(broken("--qos=over", 52, "QoS=wide") == R"(MaxTRESPerNode=cpu=12 of QOS "wide")");
    CHECK(broken("--qos=double", 16) == "none");
    CHECK(broken("", 3, "QoS=large") == R"(MinTRES=cpu=4 of QOS "large")");
    CHECK(broken("", 1, "QoS=closed") == R"(MaxJobsPU=0 of QOS "closed")");
}

TEST_CASE("nvcc's options name the code that it makes") {
    const TextMap table{{"k.cu", ""},
                        {"-arch=sm_80", "sm_80 compute_80"},
                        {"--gpu-architecture sm_90a", "sm_90a compute_90"},
                        {"-arch=compute_70 -code=sm_72,sm_75", "sm_72 sm_75"},
                        {"-gencode arch=compute_70,code=sm_70 --generate-code=arch=compute_80,code=[sm_80,compute_80]",
                         "sm_70 sm_80 compute_80"},
                        {"-arch=native", "unknown"},
                        {"-arch=sm_80 -optf more", "unknown"}};
    for (const auto& row : table) {
        const auto codes = script::codes_in(words("nvcc " + row.first));
        Strings names;
        for (const GpuCode& code : codes.value_or(std::vector<GpuCode>())) names.push_back(code.name());
        CHECK((codes ? join(names, " ") : "unknown") == row.second);
    }
}

TEST_CASE("a node has the module tree that exactly one of its features names") {
    const TextMap table{{"a100 Zen3", "amd/zen3"}, {"skylake", "skylake"}, {"a100 amd", ""}, {"zen3 skylake", ""}};
    for (const auto& row : table) CHECK(tree_named_by(words(row.first), {"amd/zen3", "skylake"}) == row.second);
}

TEST_CASE("a directory comes from what its deepest mount has mounted") {
    const std::string mounts =
        "20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
        "31 20 0:40 / /apps rw - autofs systemd-1 rw\n"
        "32 31 0:41 / /apps rw shared:7 - nfs4 milan:/export/zen3 rw\n"
        "33 20 0:42 /sw/skylake /apps2 rw - gpfs sw rw\n";
    CHECK(mounted_from("/apps/modules", mounts) == "/export/zen3/");
    CHECK(mounted_from("/apps2", mounts) == "sw/sw/skylake");
    CHECK(mounted_from("/opt/modules", mounts) == "/dev/sda1/");
}

TEST_CASE("the option is a constraint only where features fit exactly") {
    const auto option = [](const char* fit, const char* unfit, const char* line = "") {
        return selecting_option(expand_hostlist(fit), expand_hostlist(unfit), mixed_groups, options_of(line));
    };
    CHECK(option("a[1-2],h1", "v[1-3],l1") == "--constraint='a100|h100'");
    CHECK(option("a[1-2],v[1-3],l1", "h1") == "--constraint=ib");
    CHECK(option("a[1-2],h1,l1", "v[1-3]") == "--exclude='v[1-3]'");
    CHECK(option("a1", "a2") == "--exclude=a2");
    CHECK(option("a[1-2]", "v1", "-C ib -x v[2-3]") == "--exclude='v[2-3],v1'");
}

}  // namespace
}  // namespace gpuenv
