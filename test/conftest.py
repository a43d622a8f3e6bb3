import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tools import deps
from tools.cluster import running_cluster
from tools.installation import Installation
from tools.tiny_env import TinyEnv

pytest_plugins = ["test.parallel"]
pytest.register_assert_rewrite("test.support", "test.main_job")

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
    assert shared_cluster.put_in_service() == {"n1": "idle", "n2": "idle"}


@pytest.fixture(scope="session")
def installation():
    # Always in /tmp, which the job's user can reach.
    with tempfile.TemporaryDirectory(prefix="gpuenv-", dir="/tmp") as root:
        yield Installation(Path(root))


@pytest.fixture
def host(installation):
    """The installed gpuenv with an empty config, and no Slurm."""
    installation.configure({})
    return installation


@pytest.fixture
def scratch(installation):
    """An empty directory that the job's user owns."""
    directory = Path(tempfile.mkdtemp(dir=installation.root))
    os.chown(directory, installation.user.pw_uid, installation.user.pw_gid)
    directory.chmod(0o755)
    yield directory
    shutil.rmtree(directory)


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


@pytest.fixture
def with_directories(host):
    """The start of a command that sees other directories at some paths, such as {"/etc": own}. It runs as uid 0."""
    private = ["/usr/bin/unshare", "--map-root-user", "--mount"]
    if host.run(*private, "true").returncode != 0:
        pytest.skip(f"this machine does not allow {' '.join(private)}")

    def prefix(directories):
        mounts = "".join(f"mount --bind {own} {path} && " for path, own in directories.items())
        return [*private, "/bin/sh", "-c", mounts + 'exec "$@"', "sh"]

    return prefix
