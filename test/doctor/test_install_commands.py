"""The commands that suggest prints."""

import json

import pytest

from test.support import output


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


def test_jax_for_cuda_11_is_not_offered_because_pypi_lacks_it(host):
    result = host.cli("suggest", "jax", "--gpu", "A100", "--driver", "470.57.02")
    assert (result.returncode, result.stdout) == (1, "")
    assert "look for a build for CUDA 11" in result.stderr
