"""The commands that doctor and suggest print."""

import json

import pytest

from test.support import output
from tools.files import write
from tools.tiny_env import TinyEnv


@pytest.mark.parametrize(
    ("package", "gpu", "driver", "requirement"),
    [
        ("torch", "P4", "550.90.07", "torch==2.6.0"),
        ("torch", "V100", "580.65.06", "torch==2.10.0"),
        ("torch", "H100", "550.90.07", "torch==2.10.0"),
        ("PyTorch", "H100", "580.65.06", "torch>=2.11"),
        ("jax", "V100", "580.65.06", "jax[cuda12]>=0.6.0"),
        ("tensorflow", "A100", "470.57.02", "tensorflow[and-cuda]==2.14.1"),
        ("cupy", "A100", "470.57.02", "cupy-cuda11x"),
    ],
)
def test_the_newest_build_that_runs_is_suggested(host, package, gpu, driver, requirement):
    report = json.loads(output(host.cli("suggest", package, "--gpu", gpu, "--driver", driver, "--json")))
    assert report["requirements"][0] == requirement


def test_nothing_is_suggested_that_the_driver_cannot_run(host):
    result = host.cli("suggest", "torch", "--gpu", "V100", "--driver", "384.81")
    assert (result.returncode, result.stdout) == (1, "")
    assert "no build of torch" in result.stderr


def test_a_change_of_cuda_major_removes_the_old_wheels_first(env, doctor):
    env.add_torch("2.11.0", "13.0", gpu=["sm_80"])
    removal, installation = doctor(env, "--gpu", "V100").only("no-gpu-code", "error").split(" && ")
    assert "pip uninstall" in removal
    assert "nvidia-nccl-cu13" in removal
    assert installation.endswith("pip install torch==2.10.0")


def test_a_uv_project_is_changed_through_its_lock_file(scratch, doctor):
    project = scratch / "project"
    env = TinyEnv(project / ".venv").add_torch("2.11.0", "13.0", gpu=["sm_80"])
    write(env.prefix / "pyvenv.cfg", (env.prefix / "pyvenv.cfg").read_text() + "uv = 0.9.0\n")
    write(project / "pyproject.toml", "")
    write(project / "uv.lock", "")
    fix = doctor(env, "--gpu", "V100").only("no-gpu-code", "error")
    assert fix.startswith(f"uv add --project {project} --no-sync torch==2.10.0 && uv sync --project {project}")
