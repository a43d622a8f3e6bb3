import os
import subprocess

import pytest

from test.containers.runtimes import Apptainer, Pyxis
from tools.images import build_image

RUNTIMES = {
    "apptainer": Apptainer,
    "gpuenv, pyxis": lambda cluster: Pyxis(cluster, is_first=False),
    "pyxis, gpuenv": lambda cluster: Pyxis(cluster, is_first=True),
}


@pytest.fixture(params=RUNTIMES)
def runtime(request, cluster):
    return RUNTIMES[request.param](cluster)


@pytest.fixture(params=["apptainer", "gpuenv, pyxis"])
def open_runtime(request, cluster):
    """One that lets libraries in."""
    return RUNTIMES[request.param](cluster)


@pytest.fixture
def apptainer(cluster):
    return Apptainer(cluster)


def owned_by_user(installation, root):
    if os.getuid() == 0:
        subprocess.run(["chown", "-hR", f"{installation.user.pw_uid}:{installation.user.pw_gid}", root], check=True)
    return root


@pytest.fixture(scope="session")
def image(installation):
    """It has Python and make, and no variable but PATH. Tests leave it as it is."""
    return owned_by_user(installation, build_image(installation.root / "image", python=True))


@pytest.fixture
def new_image(installation, scratch):
    return lambda *arguments, **options: owned_by_user(
        installation, build_image(scratch / "image", *arguments, **options)
    )
