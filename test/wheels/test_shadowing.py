"""The preload library under real PyPI packages, judged by /proc/self/maps."""

import pytest

from test.support import KERNEL, PRINT_MAPS, mapped, output
from tools import deps
from tools.files import write

pytestmark = pytest.mark.wheels

JAX_PLUGIN = "import jax_plugins.xla_cuda12 as plugin; plugin._load_nvidia_libraries()"
CUPY = "import cupy; from cupy.cuda import nccl; nccl.get_version()"
TENSORFLOW = (
    "import tensorflow, ctypes; core = ctypes.CDLL(tensorflow.sysconfig.get_lib() + '/libtensorflow_framework.so.2'); "
    "core.ncclGetVersion(ctypes.byref(ctypes.c_int()))"
)


def python_in(cluster, profile, venv, code, **variables):
    python = deps.dependency(venv) / "bin/python"
    return cluster.run(
        "srun", f"--gpuenv={profile}", python, "-I", "-c", f"{code}\n{PRINT_MAPS}", env=variables, timeout=300
    )


def test_torch_with_an_old_nccl_over_its_own_fails_and_imports_under_the_profile(cluster):
    assert "undefined symbol: ncclCommRegister" in python_in(cluster, "none", "torch-2.4-broken", "import torch").stderr
    maps = output(python_in(cluster, "cu124", "torch-2.4-broken", "import torch"))
    assert mapped(maps, "libnccl") == [deps.site_nccl() / "lib/libnccl.so.2"]


@pytest.mark.parametrize(
    ("profile", "venv", "code"),
    [
        ("nccl-newest-cu13", "torch-cuda13", "import torch"),
        ("nccl-newest-cu12", "jax", JAX_PLUGIN),
        ("nccl-newest-cu12", "jax", f"{JAX_PLUGIN}; {CUPY}"),
        ("nccl-newest-cu12", "jax", f"{CUPY}; {JAX_PLUGIN}"),
        ("nccl-newest-cu12", "tensorflow", TENSORFLOW),
        ("cu124", "conda-torch", "import torch"),
    ],
)
def test_a_framework_maps_the_sites_copy_alone(cluster, site, profile, venv, code):
    result = python_in(cluster, profile, venv, code)
    assert mapped(output(result), "libnccl") == [site[profile]["nccl"] / "lib/libnccl.so.2"], result.stderr


def test_torch_fails_with_an_older_toolkit_on_the_path_by_hand_and_imports_under_its_profile(cluster):
    libraries = deps.toolkit_libraries("cuda-12.2")
    assert "__nvJitLink" in python_in(cluster, "none", "torch-2.5", "import torch", LD_LIBRARY_PATH=libraries).stderr
    assert str(libraries) not in output(python_in(cluster, "cu122", "torch-2.5", "import torch"))


@pytest.mark.parametrize(
    ("profile", "venv", "reason"),
    [("nccl-2.18", "torch-2.5", "it is missing nccl"), ("nccl-newest-cu12", "torch-cuda13", "built for CUDA 12")],
)
def test_a_site_nccl_that_does_not_suit_leaves_a_healthy_torch_healthy(cluster, profile, venv, reason):
    result = python_in(cluster, profile, venv, "import torch")
    (used,) = mapped(output(result), "libnccl")
    assert used.is_relative_to(deps.dependency(venv))
    assert reason in result.stderr


@pytest.mark.parametrize("code", [f"{JAX_PLUGIN}; {CUPY}", f"{CUPY}; {JAX_PLUGIN}"])
def test_jax_keeps_its_newer_nccl_for_the_functions_that_it_looks_up(cluster, code):
    result = python_in(cluster, "cu124", "jax", code)
    (used,) = mapped(output(result), "libnccl")
    assert used.is_relative_to(deps.dependency("jax"))
    assert "which xla_cuda_plugin.so needs" in result.stderr


def test_torchruns_workers_get_the_sites_copy(cluster, scratch):
    worker = write(
        scratch / "worker.py",
        f"import os, sys, torch\nsys.stdout = open('{scratch}/' + os.environ['RANK'], 'w')\n{PRINT_MAPS}",
    )
    torchrun = [
        deps.dependency("torch-2.4-broken") / "bin/torchrun",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        worker,
    ]
    # Its store listens on every address, so it gets a network of its own that has only loopback.
    private = ["unshare", "--map-root-user", "--net", "sh", "-c", '/sbin/ip link set lo up && exec "$@"', "sh"]
    output(cluster.run("srun", "--gpuenv=cu124", *private, *torchrun, timeout=300))
    assert [mapped((scratch / rank).read_text(), "libnccl") for rank in "01"] == [
        [deps.site_nccl() / "lib/libnccl.so.2"]
    ] * 2


def test_torchs_extension_builder_takes_the_profiles_toolkit_compiler_and_gpu(cluster, scratch, cu124):
    cluster.configure(
        {
            "profiles": {"p": {"cuda": cu124, "host_compiler": deps.HOST_COMPILER}},
            "partitions": [{"match": "gpu", "gpu": {"arch": "sm_61"}}],
        }
    )
    venv = deps.dependency("torch-2.5")
    code = "from torch.utils.cpp_extension import load; "
    code += f"load('k', ['{write(scratch / 'k.cu', KERNEL)}'], build_directory='{scratch}', is_python_module=False,"
    code += " verbose=True)"
    variables = {
        "PATH": f"{venv}/bin:/usr/bin",
        "VIRTUAL_ENV": venv,
        "CUDA_HOME": "/stale",
        "NVCC_APPEND_FLAGS": deps.NVCC_FLAG,
    }
    result = cluster.run("srun", "-p", "gpu", "--gpuenv=p", "python", "-c", code, env=variables, timeout=300)
    assert "compiler-bindir" not in output(result) + result.stderr
    rules = (scratch / "build.ninja").read_text()
    assert all(words in rules for words in (f"nvcc = {cu124}/bin/nvcc", "-ccbin /usr/bin/gcc-12", "code=sm_61"))
