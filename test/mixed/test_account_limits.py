"""The filter never leaves a job only the nodes on which a limit in slurmdbd would keep it waiting for good."""

import pytest

from test.mixed.accounting import start_accounting
from test.mixed.conftest import install_filter
from test.mixed.test_placement import submit, submit_held
from test.support import Like, output
from tools.cluster import running_cluster
from tools.stand_ins import stand_in_toolkit

# Slurm prefers the nodes in this order.
NODES = {
    "v1": "Gres=gpu:v100:2 CPUs=8 RealMemory=4000 Weight=1",
    "h1": "Gres=gpu:h100:4 CPUs=32 RealMemory=16000 Weight=2",
    "w1": "Gres=gpu:a100:1 CPUs=16 RealMemory=8000 Weight=3",
    "w2": "Gres=gpu:a100:1 CPUs=16 RealMemory=8000 Weight=3",
}
PARTITIONS = ["gpu", "old Nodes=v1", "new Nodes=h1"]
SETTINGS = "CliFilterPlugins=lua\nSelectTypeParameters=CR_Core_Memory\nDefMemPerCPU=100\n"
JOB = ["--gpuenv=cu130", "--wrap", "true"]


@pytest.fixture(scope="module")
def accounted():
    with running_cluster(PARTITIONS, nodes=NODES, settings=SETTINGS, before_slurm=start_accounting) as cluster:
        install_filter(cluster)
        rule = {"match": "*", "gpu": {"arch": "sm_80"}, "nodes": [{"match": "v1", "gpu": {"arch": "sm_70"}}]}
        profiles = {"cu130": {"cuda": stand_in_toolkit(cluster.root / "13.0", "13.0")}}
        cluster.configure({"profiles": profiles, "partitions": [rule]})
        for change in (
            "add qos small MaxTRESPerUser=gres/gpu=2,mem=6G MaxWall=10",
            "add qos single MaxTRES=node=1",
            "add account free,dept",
            "add account lab parent=dept",
            "modify account dept set GrpTRES=gres/gpu:h100=0",
            f"add user {cluster.user.pw_name} account=lab,free defaultaccount=lab qos=normal,small,single",
        ):
            cluster.admin("sacctmgr", "--immediate", *change.split())
        cluster.admin("scontrol", "update", "PartitionName=new", "QOS=small")
        yield cluster


def run_to_its_end(cluster, options):
    """What sbatch says, and where the job has run."""
    result = submit(cluster, *options.split(), *JOB)
    cluster.admin("scontrol", "release", job := output(result))
    cluster.finish(job)
    return result.stderr.strip(), cluster.admin("squeue", "-hj", job, "-t", "all", "-o", "%N").strip()


@pytest.mark.parametrize(
    ("options", "said", "node"),
    [
        ("-G1", "...kept off v1...GPUs", "h1"),
        ("-G1 --exclusive -A free", "...kept off v1...GPUs", "h1"),
        ("-G1 --exclusive", '...kept off v1...also kept off h1...GrpTRES=gres/gpu:h100=0 of account "dept"', "w1"),
        ("-G1 --mem=0 -q small", '...warning...on v1...other nodes...MaxTRESPU=mem=6G of QOS "small"', "v1"),
        ("-G2 -x h1 -q single", '...warning...on v1...other nodes...MaxTRES=node=1 of QOS "single"', "v1"),
    ],
)
def test_a_job_keeps_nodes_on_which_it_is_within_its_limits(accounted, options, said, node):
    assert run_to_its_end(accounted, "-p gpu " + options) == (Like(said), node)


def test_a_job_also_loses_a_node_that_is_too_large_while_that_is_busy(accounted):
    busy = accounted.submit("sleep 600", "-p", "gpu", "-w", "h1", "-t", "60")
    accounted.wait_for_running(busy)
    try:
        assert submit_held(accounted, "-p", "gpu", "-G1", "--exclusive", *JOB)[1] == "gpu h1,v1"
    finally:
        accounted.cancel_all()


def test_a_partition_with_a_qos_stands_in_for_another_if_the_job_is_within_its_limits(accounted):
    assert submit_held(accounted, "-p", "old,new", "-G1", "-t10", *JOB) == (Like("...kept off v1..."), "new")
    assert submit_held(accounted, "-p", "old,new", "-G1", "-t11", *JOB) == (Like("...warning...MaxWall..."), "old,new")
