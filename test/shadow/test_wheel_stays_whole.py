"""A profile's libraries on LD_LIBRARY_PATH never displace the parts of a wheel."""

import pytest

from test.support import mapped, modulefile, output
from tools import deps
from tools.tiny_libraries import library, toolkit

USE_CUDNN = "import torch, ctypes; assert ctypes.CDLL('libcudnn.so.9').cudnnCreate()"


@pytest.mark.parametrize("style", ["rpath", "runpath"])
def test_an_older_nvjitlink_breaks_torch_by_hand_and_not_under_a_profile(env, scratch, python_under, style):
    env.add_torch(style=style)
    root = toolkit(scratch / "cuda", "12.2")
    by_hand = python_under(None, "import torch", LD_LIBRARY_PATH=root / "lib64")
    assert "undefined symbol: __nvJitLinkComplete_12_4" in by_hand.stderr
    for variables in ({}, {"LD_LIBRARY_PATH": root / "lib64"}):
        result = python_under({"cuda": root}, "import torch", **variables)
        assert str(root) not in output(result)
        assert result.stderr == ""


@pytest.mark.parametrize(("part", "name"), [("cublasLt", "libcublasLt"), ("cudnn_ops", "libcudnn_ops")])
def test_a_part_that_would_load_silently_stays_the_wheels_own(env, scratch, python_under, part, name):
    env.add_torch()
    root = toolkit(scratch / "cuda", "12.2", [part])
    (by_hand,) = mapped(output(python_under(None, USE_CUDNN, LD_LIBRARY_PATH=root / "lib64")), name)
    (kept,) = mapped(output(python_under({"cuda": root}, USE_CUDNN)), name)
    assert by_hand.is_relative_to(root)
    assert kept.is_relative_to(env.site)


def test_a_toolkit_that_a_module_brings_is_held_off_too(env, scratch, python_under):
    env.add_torch()
    modulefile(scratch / "modules", "cuda", f"prepend-path LD_LIBRARY_PATH {toolkit(scratch / 'cuda', '12.2')}/lib64")
    output(
        python_under(
            {"modules": {"init": deps.module_init("lmod"), "use": scratch / "modules", "load": "cuda"}}, "import torch"
        )
    )


def test_what_the_environment_lacks_comes_from_the_toolkit_and_the_users_own_path_still_wins(
    env, scratch, python_under
):
    env.add_torch()
    root = toolkit(scratch / "cuda", "12.2", ["curand", "cublasLt"])
    own = library(scratch / "own/libcublasLt.so.12", ["cublasLtCreate"])
    env.package("extension", library(env.site / "extension/_C.so", needs=["libcurand.so.12"]))
    maps = output(python_under({"cuda": root}, "import torch, extension", LD_LIBRARY_PATH=own.parent))
    assert (mapped(maps, "libcurand"), mapped(maps, "libcublasLt")) == ([root / "lib64/libcurand.so.12"], [own])


def test_a_profile_with_no_cuda_library_preloads_nothing(scratch, python_under):
    profile = {"env": {"prepend": {"LD_LIBRARY_PATH": library(scratch / "lib/libcurl.so.4").parent}}}
    assert mapped(output(python_under(profile, "")), "libgpuenv") == []
