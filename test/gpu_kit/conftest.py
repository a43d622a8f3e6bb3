import tempfile
from pathlib import Path

import pytest

from test.gpu_kit.rehearsal import Rehearsal
from tools.gpu_kit import assemble


@pytest.fixture(scope="session")
def kit():
    """From the ordinary build, made in one place and used in another."""
    with tempfile.TemporaryDirectory(prefix="gpuenv-", dir="/tmp") as directory:  # The job's user can reach /tmp.
        Path(directory).chmod(0o755)
        yield assemble(Path(directory, "made")).rename(Path(directory, "gpu-kit"))


@pytest.fixture
def rehearsal(kit, scratch):
    return Rehearsal(kit, scratch)
