"""doctor and auto on real installs."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from test.support import output
from tools import deps

pytestmark = pytest.mark.wheels


def doctor(host, venv, *options, **variables):
    command = ["doctor", "--json", "--python", deps.dependency(venv), *options]
    report = json.loads(host.cli(*command, env=variables, timeout=600).stdout)
    return report, [finding for finding in report["findings"] if finding["severity"] != "note"]


@pytest.mark.parametrize("venv", ["torch-2.5", "torch-cuda13", "jax", "tensorflow", "conda-torch"])
def test_a_healthy_install_has_no_error_or_warning_and_maps_what_was_foreseen(host, venv):
    report, problems = doctor(host, venv, "-p", "gpu", "--run")
    assert problems == []
    assert all(framework["cuda"] and framework["libraries"] for framework in report["frameworks"])
    frameworks = {framework["name"] for framework in report["frameworks"]}
    assert {run["name"] for run in report["runs"] if run["stage"] == "done"} == frameworks
    assert {run["stage"] for run in report["runs"]} <= {"done", "imported"}
    if "torch" in venv:
        foreseen = {str(Path(library["path"]).resolve()) for library in report["frameworks"][0]["libraries"]}
        assert foreseen <= set(report["runs"][0]["mapped"])


@pytest.mark.parametrize(
    ("venv", "module"),
    [
        ("vllm", "vllm"),
        ("torch-extensions", "torchvision, bitsandbytes"),
        ("onnxruntime", "onnxruntime"),
        ("xgboost", "xgboost"),
        ("warp", "warp"),
    ],
)
def test_a_healthy_install_of_other_gpu_packages_has_no_error_or_warning(host, venv, module):
    output(host.run(deps.dependency(venv) / "bin/python", "-c", f"import {module}", timeout=600))
    report, problems = doctor(host, venv, "-p", "gpu")
    assert (problems, report["verdict"]) == ([], "passed")
    assert len(report["findings"]) <= 5


def test_the_broken_installs_get_their_true_cause(host):
    _, (overwritten,) = doctor(host, "torch-2.4-broken", "-p", "gpu")
    assert overwritten["id"] == "wheels-overwrite"
    assert "ncclCommRegister" in overwritten["message"]
    assert "--force-reinstall --no-deps nvidia-nccl-cu12==" in overwritten["fix"]
    assert doctor(host, "torch-2.4-broken", "-p", "gpu", "--profile", "cu124")[1] == []

    libraries = deps.toolkit_libraries("cuda-12.2")
    _, (shadowed,) = doctor(host, "torch-2.5", LD_LIBRARY_PATH=libraries)
    assert shadowed["id"] == "shadowed-library"
    assert f"{libraries}/libnvJitLink.so.12" in shadowed["message"]
    assert doctor(host, "torch-2.5", "--profile", "cu122")[1] == []


def test_a_current_torch_is_refused_for_a_tesla_p4_and_an_older_one_is_not(host):
    _, (refusal,) = doctor(host, "torch-cuda13", "--gpu", "sm_61")
    assert refusal["id"] == "no-gpu-code"
    assert refusal["fix"].endswith("torch==2.6.0")
    assert doctor(host, "torch-2.5", "--gpu", "sm_61", "--driver", "550.90.07")[1] == []


@pytest.mark.parametrize("venv", ["torch-2.5", "torch-cuda13", "conda-torch"])
def test_the_architectures_are_those_that_cuobjdump_lists(host, venv):
    (torch,) = doctor(host, venv)[0]["frameworks"]
    # Each major release misreads some of the other's code.
    tools = deps.dependency("cuobjdump-13") / "nvidia/cu13" if torch["cuda"] >= "13" else deps.dependency("cuda-12.9")
    listed = set()
    for option, kind in (("--list-elf", "sm"), ("--list-ptx", "compute")):
        command = [tools / "bin/cuobjdump", option, Path(torch["path"], "lib/libtorch_cuda.so")]
        text = subprocess.run(command, capture_output=True, text=True).stdout
        listed |= {f"{kind}_{arch}" for arch in re.findall(r"\.sm_(\w+)\.", text)}
    # cuobjdump's file names do not mark code that is for a whole family.
    assert (
        {name.removesuffix("f") for name in torch["architectures"]}
        == {name.removesuffix("f") for name in listed}
        != set()
    )


def test_auto_picks_the_profile_that_makes_the_broken_torch_import(cluster):
    venv = deps.dependency("torch-2.4-broken")
    code = "import os, torch; print(os.environ['GPUENV_PROFILE'])"
    variables = {"PATH": f"{venv}/bin:/usr/bin", "VIRTUAL_ENV": venv}
    assert output(cluster.run("srun", "-p", "gpu", "--gpuenv=auto", "python", "-c", code, env=variables)) == "cu124"
