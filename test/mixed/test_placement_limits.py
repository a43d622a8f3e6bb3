"""The filter never narrows a job so far that Slurm would refuse it, or keep it waiting for good."""

import pytest

from test.mixed.conftest import install_filter
from test.mixed.test_placement import submit, submit_held
from test.support import Like, output
from tools.cluster import running_cluster
from tools.stand_ins import stand_in_toolkit

NODES = {"v1": "Gres=gpu:v100:2 RealMemory=4000", "a1": "Gres=gpu:a100:2 RealMemory=4000 CPUs=8"}
PARTITIONS = [
    "gpu",
    "greedy DefCpuPerGPU=6",
    "lean MaxMemPerCPU=100",
    "old Nodes=v1",
    "new Nodes=a1",
    "short Nodes=a1 MaxTime=10",
    "single Nodes=a1 MaxNodes=1",
    "thin Nodes=a1 MaxCPUsPerNode=2",
    "private Nodes=a1 AllowGroups=daemon",
]
JOB = ["--gpuenv=cu130", "--wrap", "true"]
WARNING = Like("gpuenv: warning: ...may fail on v1...")


@pytest.fixture(scope="module")
def limited():
    with running_cluster(PARTITIONS, nodes=NODES, settings="CliFilterPlugins=lua\n") as cluster:
        install_filter(cluster)
        v100 = {"match": "v1", "gpu": {"arch": "sm_70"}, "allow": ["cu130"]}
        rule = {"match": "*", "gpu": {"arch": "sm_80"}, "nodes": [v100]}
        profiles = {"cu130": {"cuda": stand_in_toolkit(cluster.root / "13.0", "13.0")}, "ampere": {}}
        cluster.configure({"profiles": profiles, "partitions": [rule]})
        yield cluster


@pytest.mark.parametrize(
    ("narrowed", "left", "too_much"),
    [
        ("-p greedy --gres=gpu:1", "greedy v1", "-p greedy --gres=gpu:2"),
        ("-p lean -G1 --mem=800", "lean v1", "-p lean -G1 --mem=900"),
        ("-p old,short -G1 -t10", "short", "-p old,short -G1 -t11"),
        ("-p old,single -G1 -N1", "single", "-p old,single --gres=gpu:1 -N1-2"),
        ("-p old,thin -G1 -c2", "thin", "-p old,thin -G1 -c3"),
        ("-p old,new -G1", "new", "-p old,private -G1"),
    ],
)
def test_a_partitions_defaults_and_limits_count(limited, narrowed, left, too_much):
    assert submit_held(limited, *narrowed.split(), *JOB) == (Like("...kept off v1..."), left)
    assert submit_held(limited, *too_much.split(), *JOB) == (WARNING, too_much.split()[1])


def test_a_job_waits_for_a_node_that_is_busy_or_out_of_service_if_it_fits_there(limited):
    busy = limited.submit("sleep 600", "-p", "new", "--gres=gpu:2")
    limited.wait_for_running(busy)
    assert submit_held(limited, "-p", "gpu", "-G1", *JOB)[1] == "gpu v1"
    try:
        for nodes in ("a1", "v1"):
            limited.admin("scontrol", "update", f"NodeName={nodes}", "State=DRAIN", "Reason=maintenance")
            waits = Like("...kept off v1...waits for nodes that are out of service or reserved: a1")
            assert submit_held(limited, "-p", "gpu", "-G1", *JOB) == (waits, "gpu v1")
        assert submit_held(limited, "-p", "old,new", "-G1", *JOB) == (waits, "new")
        for too_much in ("-p greedy --gres=gpu:2", "-p gpu --gres=gpu:1 -n2 --ntasks-per-node=1", "-p old,private -G1"):
            assert submit_held(limited, *too_much.split(), *JOB) == (WARNING, too_much.split()[1])
    finally:
        limited.cancel_all()
        limited.resume()


@pytest.mark.parametrize(
    ("reservation", "left"),
    [
        ("StartTime=now+1hour Duration=60 Flags=MAINT", "gpu v1"),
        ("StartTime=now Duration=300-0", "gpu"),
        ("StartTime=now Duration=60 Flags=DAILY", "gpu"),
        ("StartTime=now Duration=60 Flags=WEEKLY", "gpu v1"),
    ],
)
def test_a_job_waits_for_the_end_of_a_maintenance_but_not_for_nodes_that_others_own(limited, reservation, left):
    limited.admin(
        "scontrol", "create", "reservation", "Reservation=r", "Users=daemon", "Nodes=a1", *reservation.split()
    )
    try:
        assert submit_held(limited, "-p", "gpu", "-G1", "-t", "1-0", *JOB)[1] == left
    finally:
        limited.admin("scontrol", "delete", "Reservation=r")


def test_slurm_understands_each_option_as_the_filter_passes_it_on(limited):
    for options in (
        "--gres=gpu:1 -N1-2 -n2 -c2 --mem-per-cpu=1G -t 1-0 --time-min=5 -A lab -J x --comment=y --wckey=z",
        "--gpus-per-task=1 --tasks-per-node=2 -n2 --mem=0 --hint=nomultithread --exclusive --contiguous -t0",
        "-G1 --cpus-per-gpu=2 --mem-per-gpu=1G --mincpus=2 --tmp=0 --gres-flags=enforce-binding -s --spread-job",
        "--gpus-per-node=1 --ntasks-per-gpu=2 -B 1:1:1 --exclusive=user --use-min-nodes -O --deadline=now+2days",
    ):
        assert submit_held(limited, "-p", "gpu", *options.split(), *JOB)[1] == "gpu v1", options


def test_an_inherited_profile_counts_in_the_partitions_where_it_holds(limited):
    for enclosing, partitions, left in (
        ("gpu", "new,gpu", "new,gpu v1"),
        ("old", "old,new", "new"),
        ("new", "old,new", "old,new"),
    ):
        inner = ["sbatch", "--parsable", "--hold", "-p", partitions, "-G1", "--wrap", "true"]
        job = output(limited.run("srun", "-p", enclosing, "--gpuenv=cu130", *inner))
        assert limited.admin("squeue", "-hj", job, "-o", "%P %x").strip() == left


def test_a_job_without_gpus_goes_only_to_nodes_that_allow_its_profile(limited):
    job = ["--gpuenv=ampere", "--wrap", "true"]
    for options in ("-p old", "-p gpu -w v1"):
        refused = submit(limited, *options.split(), *job)
        assert (refused.returncode, refused.stderr) == (1, Like("...can get only v1...choose one of: cu130..."))
    assert submit_held(limited, "-p", "old,new", *job)[1] == "new"
    assert submit_held(limited, "-p", "gpu", *job)[1] == "gpu v1"
    assert submit_held(limited, "-p", "gpu", *JOB) == ("", "gpu")
