"""Each test breaks a real install, runs the fix that doctor prints, and then runs the code that had failed."""

import json
import os
import shutil
import subprocess

import pytest

from tools import deps
from tools.files import write

pytestmark = pytest.mark.wheels

TARGET = ["--gpu", "A100", "--driver", "580.65.06"]


@pytest.fixture
def venv(scratch):
    """A copy in hard links. Installers replace files, so the original stays as it is."""
    shutil.copytree(deps.dependency("torch-cuda13"), scratch / ".venv", symlinks=True, copy_function=os.link)
    yield scratch / ".venv"
    shutil.rmtree(scratch / ".venv")


@pytest.fixture
def cure(host, scratch):
    def run(prefix, finding_id, code="import torch", target=TARGET, **variables):
        def after(command, then):
            """In one shell, since a fix may change its variables."""
            environment = deps.uv_environment() | {name: str(value) for name, value in variables.items()}
            environment["UV_CACHE_DIR"] = str(scratch / "downloads")  # A fix may download 7 GB.
            script = ["bash", "-ec", f'{{\n{command}\n}} >&2 || exit 99\nexec "$@"', "bash", *then]
            return subprocess.run(script, env=environment, cwd=scratch, capture_output=True, text=True, check=False)

        def problems(command):
            result = after(command, [host.gpuenv, "doctor", "--json", prefix, *target])
            assert result.stdout, result.stderr
            return [one for one in json.loads(result.stdout)["findings"] if one["severity"] != "note"]

        python = [prefix / "bin/python", "-c", code]
        assert after(":", python).returncode != 0
        (finding,) = problems(":")
        assert finding["id"] == finding_id, finding
        cured = after(finding["fix"], python)
        assert cured.returncode == 0, (finding, cured.stderr)
        assert problems(finding["fix"] if variables else ":") == []

    yield run
    shutil.rmtree(scratch / "downloads", ignore_errors=True)


def install(venv, *arguments):
    """Without the shared cache, where a wheel that only one test needs would keep its disk space."""
    deps.uv_pip(venv, "install", "--no-cache", *arguments)


def test_a_wheel_installed_over_another(venv, cure):
    install(venv, "nvidia-nccl-cu12==2.18.1")
    cure(venv, "wheels-overwrite")


def test_a_wheel_that_was_removed(venv, cure):
    deps.uv_pip(venv, "uninstall", "nvidia-cusparselt-cu13")
    cure(venv, "missing-library")


def test_a_wheel_that_is_too_old(venv, cure):
    install(venv, "nvidia-nccl-cu13==2.27.7")
    cure(venv, "missing-symbol")


def test_a_library_that_a_full_disk_cut_short(venv, cure):
    (file,) = venv.glob("lib/*/site-packages/nvidia/nccl/lib/libnccl.so.2")
    with file.open("rb") as whole:
        start = whole.read(1 << 20)
    file.unlink()  # It is a hard link into the cache.
    file.write_bytes(start)
    cure(venv, "damaged-file")


def test_a_toolkit_that_hides_a_wheel(cure):
    cure(deps.dependency("torch-2.5"), "shadowed-library", LD_LIBRARY_PATH=deps.toolkit_libraries("cuda-12.2"))


def test_an_extension_for_another_torch(venv, cure):
    install(venv, "--no-deps", "torchvision==0.26.0", "pillow")
    cure(venv, "extension-abi", "import torchvision")


def test_a_package_without_a_library_for_this_cuda(venv, cure):
    install(venv, "bitsandbytes==0.45.5")
    code = "import torch, bitsandbytes as b, ctypes; ctypes.CDLL(b.__path__[0] + '/libbitsandbytes_cuda130.so')"
    cure(venv, "missing-variant", code)


def test_a_torch_without_code_for_the_gpu(venv, cure):
    code = "import torch; assert 'sm_70' in torch._C._cuda_getArchFlags()"
    cure(venv, "no-gpu-code", code, ["--gpu", "V100", "--driver", "580.65.06"])


def test_a_locked_project_whose_torch_is_too_new_for_the_driver(scratch, venv, cure):
    project = '[project]\nname = "study"\nversion = "1"\nrequires-python = "=={}.*"\ndependencies = ["{}", "numpy"]\n'
    torch = deps.installed_pins(venv)["torch"]
    write(scratch / "pyproject.toml", project.format(next(venv.glob("lib/python*")).name[6:], torch))
    subprocess.run(["uv", "sync", "-q", "--no-cache"], cwd=scratch, env=deps.uv_environment(), check=True)
    code = "import torch; assert torch.version.cuda.startswith('12.')"
    cure(venv, "driver-too-old", code, ["--gpu", "A100", "--driver", "550.90.07"])
    assert "torch==2.10.0" in (scratch / "pyproject.toml").read_text()
