"""The commands that suggest prints."""

import json

import pytest

from test.support import output
from tools.files import write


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


@pytest.mark.parametrize(("driver", "limits"), [("470.57", ["numpy<2"]), ("550.90.07", [])])
def test_only_an_old_torch_is_suggested_with_numpy_1(host, driver, limits):
    report = json.loads(output(host.cli("suggest", "torch", "--gpu", "A100", "--driver", driver, "--json")))
    assert report["requirements"][1:] == limits


def test_the_fix_for_an_old_driver_takes_numpy_back_and_what_needs_numpy_2(env, doctor):
    env.add_torch().record("numpy", "2.2.0")
    write(env.site / "scipy-1.18.0.dist-info/METADATA", "Requires-Dist: numpy<2.7,>=2.0.0\n")
    fix = doctor(env, "--gpu", "A100", "--driver", "470.57").only("driver-too-old", "error")
    assert fix.endswith(" install torch==2.0.1 'numpy<2' 'scipy<1.18.0'")


def test_a_partition_without_a_gpu_in_the_config_is_named(host):
    host.configure({"partitions": [{"match": "plain"}]})
    result = host.cli("suggest", "torch", "--partition", "plain")
    assert result.returncode == 3
    assert 'partition "plain" no "gpu"; give --gpu and --driver' in result.stderr
