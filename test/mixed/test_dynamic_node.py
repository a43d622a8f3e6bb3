"""A node that has no line in slurm.conf. test/unit/node_rules_test.cpp has the tables."""

import json
import os
import re
import subprocess

import pytest

from test.support import Like, output
from tools.cluster import free_ports, running_cluster, slurm_release

# Users see no slurmd there, as they see none of another machine.
HIDEPID = ["unshare", "--mount", "sh", "-c", 'mount -t proc -o hidepid=2 proc /proc && exec "$@"', "sh"]
# All dynamic nodes have the same port, and slurmd listens on the address of the host's name.
SECOND_ADDRESS = ["unshare", "--uts", "sh", "-c", 'echo 127.0.0.2 >/proc/sys/kernel/hostname && exec "$@"', "sh"]
SHOW = "echo $GPUENV_PROFILE $GPUENV_GPU_ARCH"


@pytest.fixture
def dynamic(request, site):
    """A cluster with a dynamic V100 and then an A100, and the V100's name. The parameter wraps its slurmd."""
    if os.getuid() != 0 or slurm_release() < (22, 5) or subprocess.run([*SECOND_ADDRESS, *HIDEPID, "true"]).returncode:
        pytest.skip("it needs root's slurmd, of Slurm 22.05 or newer, with a /proc and a host name of its own")
    (port,) = free_ports(1)
    v100, a100 = f"d{port}", f"e{port}"  # Another cluster on this machine may have such nodes too.
    settings = f"MaxNodeCount=4\nTreeWidth=65533\nSlurmdPort={port}\nNodeSet=added Feature=added\n"
    with running_cluster(nodes={"n1": ""}, settings=settings + "PartitionName=gpu Nodes=added\n") as cluster:
        cluster.configure(site)
        for node, feature, wrapper in ((v100, "v100", request.param), (a100, "a100", SECOND_ADDRESS + HIDEPID)):
            cluster.nodes.append(node)
            cluster.start_daemon("slurmd", "-DZ", "-N", node, "--conf", f"Feature=added,{feature}", wrapper=wrapper)
            cluster.wait_for_idle()
        cluster.admin("scontrol", "update", f"NodeName={a100}", "NodeAddr=127.0.0.2")
        yield cluster, v100


def with_questions(cluster, work):
    """The result of `work`, and how often slurmctld was asked about nodes meanwhile."""

    def count():
        return sum(map(int, re.findall(r"REQUEST_NODE_INFO\w* .* count:(\d+)", cluster.admin("sdiag"))))

    before = count()
    return work(), count() - before


@pytest.mark.parametrize("dynamic", [[]], indirect=True)
def test_a_dynamic_node_has_the_features_that_its_slurmd_was_given(dynamic):
    cluster, node = dynamic

    def shown(*options):
        return with_questions(
            cluster, lambda: sorted(output(cluster.run("srun", *options, "sh", "-c", SHOW)).split("\n"))
        )

    assert shown("-p", "gpu", "-w", node) == (["cu124 sm_70"], 0)
    assert shown("-p", "gpu", "-N2") == (["cu124 sm_70", "cu124 sm_80"], 2)  # The A100 sees neither node's.
    assert shown("-p", "plain", "-N2", "-x", "n1")[1] == 0

    def found():
        report = json.loads(cluster.cli("validate", "--json", "--node", env={"SLURMD_NODENAME": node}).stdout)
        return [line for line in report["problems"] + report["warnings"] if "dynamic" in line]

    assert found() == []
    cluster.admin("scontrol", "update", f"NodeName={node}", "AvailableFeatures=new", "ActiveFeatures=new")
    assert found() == [Like("...wrong rule...Feature=new...")]


@pytest.mark.parametrize("dynamic", [HIDEPID], indirect=True)
def test_a_job_asks_once_for_the_features_that_it_cannot_see(dynamic):
    cluster, _ = dynamic
    script = f"{SHOW}; for step in 1 2; do srun sh -c '{SHOW}' | sort; done"
    result, questions = with_questions(cluster, lambda: cluster.batch(script, "-p", "gpu", "-N2"))
    assert (result.output.splitlines(), questions) == (["cu124 sm_70", *["cu124 sm_70", "cu124 sm_80"] * 2], 1)
