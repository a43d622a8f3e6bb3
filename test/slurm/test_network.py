"""NCCL's network plugin and the required network, outside containers. See test/unit/profile_parts_test.cpp too."""

import pytest

from test.support import assert_refused, output
from tools.net_plugin import net_plugin, open_real_nccl
from tools.tiny_libraries import library

STARTED = ["sh", "-c", "echo started"]
SHOW = ["sh", "-c", "echo ${NCCL_NET-any}"]


@pytest.fixture
def profile(cluster, scratch):
    keys = net_plugin(scratch)
    keys["nccl_net"]["require"] = "Stand-in"
    cluster.configure({"profiles": {"p": keys, "tcp": {"extends": "p", "nccl_net": None}}})
    return keys


@pytest.mark.parametrize("place", ["ofi", "ofi/lib", "ofi/lib/libnccl-net-ofi.so"])
def test_the_real_nccl_opens_the_plugin(cluster, profile, scratch, place):
    cluster.configure({"profiles": {"p": profile | {"nccl_net": {"plugin": scratch / place}}}})
    assert output(cluster.run("srun", "--gpuenv=p", "python3", "-c", open_real_nccl())) == "plugin on the site's fabric"


def test_the_network_is_required_only_of_a_job_of_several_nodes(cluster, profile):
    assert output(cluster.run("srun", "--gpuenv=p", *SHOW)) == "any"
    assert output(cluster.run("srun", "--gpuenv=p", "-N2", *SHOW)) == "Stand-in\nStand-in"
    assert output(cluster.run("salloc", "-Q", "--gpuenv=p", "-N2", "srun", "-N1", "-n1", *SHOW)) == "Stand-in"
    assert output(cluster.run("srun", "--gpuenv=tcp", "-N2", *SHOW)) == "any\nany"


def test_a_plugin_that_cannot_load_stops_such_a_job_and_names_the_library(cluster, profile, scratch):
    (scratch / "cxi/libcxi.so.1").unlink()
    assert output(cluster.run("srun", "--gpuenv=p", *STARTED)) == "started"
    assert_refused(cluster.run("srun", "--gpuenv=p", "-N2", *STARTED), "libfabric.so.1 needs libcxi.so.1", "n2: ")
    assert output(cluster.run("srun", "--gpuenv=p", "-N2", *SHOW, env={"NCCL_NET": "Socket"})) == "Socket\nSocket"


def test_each_later_step_is_checked_on_its_own_nodes(cluster, profile, scratch):
    (scratch / "cxi").chmod(0o777)
    result = cluster.batch(f"srun true && rm -f {scratch}/cxi/libcxi.so.1; srun echo started", "--gpuenv=p", "-N2")
    assert "needs libcxi.so.1" in result.output
    assert "started" not in result.output


def test_a_step_finds_the_plugin_after_its_script_has_overwritten_the_library_path(cluster, profile, scratch):
    script = f'export LD_LIBRARY_PATH={scratch}/cxi; srun python3 -c "{open_real_nccl()}"'
    assert cluster.batch(script, "--gpuenv=p", "-N2").output == "plugin on the site's fabric\n" * 2


def test_a_plugin_that_needs_the_driver_or_nccl_is_not_refused_for_that(cluster, scratch):
    plugin = library(scratch / "libnccl-net.so", needs=["libcuda.so.1", "libnccl.so.2"])
    cluster.configure({"profiles": {"p": {"nccl_net": {"plugin": plugin, "require": "IB"}}}})
    assert output(cluster.run("srun", "--gpuenv=p", "-N2", *SHOW)) == "IB\nIB"
