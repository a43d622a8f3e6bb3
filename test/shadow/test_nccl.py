"""The site's NCCL takes a wheel's place when that is safe, and only then."""

import itertools

import pytest

from test.support import Like, mapped, output, truncated
from tools.tiny_libraries import NEW_NCCL, OLD_NCCL, library, nccl

STYLES = ["rpath", "runpath", "absolute"]


@pytest.mark.parametrize("style", STYLES)
def test_a_broken_torch_imports_with_the_sites_copy_alone(env, scratch, python_under, style):
    env.add_torch(style=style).break_nccl()
    site = nccl(scratch / "site")
    assert "undefined symbol: ncclCommRegister" in python_under(None, "import torch").stderr
    assert (python_under({"nccl": site, "shadow": "path"}, "import torch").returncode == 0) == (style == "runpath")
    before = {file: file.stat().st_mtime_ns for file in env.prefix.rglob("*.so*")}
    result = python_under({"nccl": site}, "import torch")
    assert (mapped(output(result), "libnccl"), result.stderr) == ([site], "")
    assert before == {file: file.stat().st_mtime_ns for file in env.prefix.rglob("*.so*")}


def test_every_framework_gets_one_copy_in_any_import_order(env, scratch, python_under):
    env.add_jax().add_tensorflow().add_cupy().add_torch()
    new, old = nccl(scratch / "new"), nccl(scratch / "old", "2.16.5+cuda12.0", OLD_NCCL)
    assert mapped(output(python_under(None, "import jax, tensorflow")), "libnccl") == [env.nccl]
    for order in itertools.permutations(["torch", "jax", "tensorflow", "cupy"]):
        code = f"import {', '.join(order)}"
        assert mapped(output(python_under({"nccl": new}, code)), "libnccl") == [new]
        # It would do for the others, but not for the torch that may come later.
        assert mapped(output(python_under({"nccl": old}, code)), "libnccl") == [env.nccl]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    ("make_site", "reason"),
    [
        (lambda directory: nccl(directory, "2.18.1+cuda12.1", OLD_NCCL), "it is missing ncclCommRegister, which "),
        (lambda directory: nccl(directory, "2.28.9+cuda13.0"), "built for CUDA 13...program for CUDA 12"),
        (lambda directory: nccl(directory, needs=["libabsent.so.1"]), "it does not load (libabsent.so.1: cannot open"),
        (lambda directory: truncated(nccl(directory)), "missing, damaged"),
        (lambda directory: library(directory / "libnccl.so.3", NEW_NCCL), "its SONAME is not libnccl.so.2"),
    ],
)
def test_an_unsafe_site_copy_leaves_a_healthy_torch_healthy_and_says_why(
    env, scratch, python_under, style, make_site, reason
):
    env.add_torch(style=style)
    result = python_under({"nccl": make_site(scratch / "site")}, "import torch")
    assert mapped(output(result), "libnccl") == [env.nccl]
    (line,) = result.stderr.splitlines()
    assert line.startswith("gpuenv: keeping ")
    assert line == Like(f"...{reason}...")


@pytest.mark.parametrize(
    ("name", "is_kept"), [("ncclCommRegister", True), ("ncclAllReduce", False), ("ncclThatNeitherHas", False)]
)
def test_a_function_that_jax_looks_up_by_name_is_not_lost(env, scratch, python_under, name, is_kept):
    env.add_jax(looks_up=[name])
    site = nccl(scratch / "site", defines=OLD_NCCL)
    result = python_under({"nccl": site}, "import jax")
    assert mapped(output(result), "libnccl") == [env.nccl if is_kept else site]
    assert (f"it is missing {name}, which xla_cuda_plugin.so needs" in result.stderr) == is_kept


def test_a_fact_that_cannot_be_read_does_not_block(env, scratch, python_under):
    env.add_torch()
    site = nccl(scratch / "site", banner=None)
    assert mapped(output(python_under({"nccl": site}, "import torch")), "libnccl") == [site]


def test_a_statically_linked_nccl_is_reported(env, scratch, python_under):
    env.add_torch(style="static")
    result = python_under({"nccl": nccl(scratch / "site")}, "import torch")
    assert mapped(output(result), "libnccl") == []
    assert "has NCCL statically linked" in result.stderr


def test_off_turns_it_off_at_launch_or_later_and_debug_prints_the_decision(env, scratch, python_under):
    env.add_torch()
    profile = {"nccl": nccl(scratch / "site")}
    at_launch = output(python_under(profile, "import torch", GPUENV_SHADOW="off"))
    later = output(python_under(profile, "import os; os.environ['GPUENV_SHADOW'] = 'off'; import torch"))
    assert mapped(at_launch, "libnccl") == [env.nccl]
    assert mapped(later, "libnccl") == [env.nccl]
    assert mapped(at_launch, "libgpuenv") == []
    assert (
        f"using the site's {profile['nccl']} in place of"
        in python_under(profile, "import torch", GPUENV_DEBUG=1).stderr
    )


def test_threads_that_load_at_once_get_one_copy(env, scratch, python_under):
    env.add_jax().add_tensorflow().add_torch(style="absolute")
    site = nccl(scratch / "site")
    code = (
        "from concurrent.futures import *\nlist(ThreadPoolExecutor().map(__import__, ['torch', 'jax', 'tensorflow']))"
    )
    for _ in range(10):
        assert mapped(output(python_under({"nccl": site}, code)), "libnccl") == [site]
