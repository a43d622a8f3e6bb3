import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tools import deps
from tools.cluster import running_cluster, wait_until
from tools.tiny_env import TinyEnv

pytest.register_assert_rewrite("test.support")

PARTITIONS = ["gpu", "other", "closed State=DOWN", "first Nodes=n1", "second Nodes=n2"]
SITE_PARTITIONS = ["shortq7-eng-gpu", "longq7-eng-gpu", "n1s8-v100-1"]


@pytest.fixture(scope="session")
def shared_cluster():
    with running_cluster(PARTITIONS + SITE_PARTITIONS) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """The cluster with an empty config. No test that uses it may leave a node drained."""
    shared_cluster.configure({})
    shared_cluster.plug_in("required")
    yield shared_cluster
    shared_cluster.cancel_all()
    wait_until(lambda: set(shared_cluster.node_states().values()) <= {"idle", "drain"}, "the nodes to settle")
    states = shared_cluster.node_states()
    shared_cluster.resume()
    assert states == {"n1": "idle", "n2": "idle"}


@pytest.fixture
def host(shared_cluster):
    """The installed gpuenv, for tests that start no job."""
    shared_cluster.configure({})
    return shared_cluster


@pytest.fixture
def scratch(shared_cluster):
    """An empty folder that the job's user owns."""
    folder = Path(tempfile.mkdtemp(dir=shared_cluster.root))
    os.chown(folder, shared_cluster.user.pw_uid, shared_cluster.user.pw_gid)
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def env(scratch):
    return TinyEnv(scratch / "venv")


@pytest.fixture(params=["lmod", "environment-modules"])
def module_init(request):
    return deps.module_init(request.param)


@pytest.fixture(scope="session")
def cu124():
    return deps.dependency("cuda-12.4")


@pytest.fixture(scope="session")
def cu130():
    return deps.cuda_13()
