import shutil

import pytest

from tools.cluster import NODES, running_cluster
from tools.simulated_node import SimulatedNode


@pytest.fixture(scope="package")
def gated():
    with running_cluster(["both", "second Nodes=n2"], gate=True) as cluster:
        cluster.gpus = {name: SimulatedNode(cluster.root / name) for name in NODES}
        yield cluster


@pytest.fixture(autouse=True)
def healthy_again(gated, tmp_path):
    yield
    shutil.rmtree(f"/run/gpuenv{tmp_path}", ignore_errors=True)  # The spare logbook of a test's own node.
    gated.cancel_all()
    for node in gated.gpus.values():
        node.reset()
    gated.put_in_service()
