"""The job that gpuenv is for, with every part real but the GPU."""

import pytest

from test.main_job import run_main_job
from tools import deps
from tools.cluster import running_cluster

pytestmark = pytest.mark.wheels


@pytest.mark.parametrize("by_name", [True, False], ids=["named", "default"])
def test_a_batch_job_with_modules_conda_torch_and_nvcc_runs_behind_the_gate(module_init, by_name):
    with running_cluster(["gpu"], gate=True) as cluster:
        run_main_job(cluster, module_init, deps.HOST_COMPILER, by_name)
