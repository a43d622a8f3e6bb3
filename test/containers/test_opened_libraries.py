"""What the network plugin opens by itself, as aws-ofi-nccl opens libcudart.so and libgdrapi.so."""

import shutil

import pytest

from test.containers.test_libraries import as_default
from test.support import Like, output
from tools.files import write
from tools.net_plugin import library_of, open_real_nccl, plugin_that_opens
from tools.tiny_libraries import library


@pytest.fixture
def wheel(cluster):
    """pip's libcudart, where a container sees it."""
    yield library_of("the wheel's", cluster.home / "site-packages/nvidia/cuda_runtime/lib/libcudart.so.12")
    shutil.rmtree(cluster.home / "site-packages")


def after_opening(*files):
    return [
        "python3",
        "-c",
        f"import ctypes; [ctypes.CDLL(file) for file in {list(map(str, files))}]; {open_real_nccl()}",
    ]


def test_the_plugin_gets_what_it_opens_and_the_program_does_not(open_runtime, image, cluster, scratch, wheel):
    site = scratch / "lib"
    library_of("the site's", site / "libcudart.so.12")
    (site / "libcudart.so").symlink_to("libcudart.so.12")
    library_of("gdrcopy", site / "libgdrapi.so", library_of("", scratch / "elsewhere/libneeded.so.1"))
    topology = write(scratch / "share/xml/p4d.xml", "topology\n")
    plugin = plugin_that_opens(
        scratch / "net/libnccl-net.so",
        *("libcudart.so", "libgdrapi.so", "libabsent.so"),
        source=f'const char* topologies = "{topology.parent}";',
    )
    as_default(cluster, {"nccl_net": {"plugin": plugin}, "env": {"append": {"LD_LIBRARY_PATH": site}}})
    command = after_opening()
    command[-1] += f"; print(open('{topology}').read())"
    assert output(open_runtime.run(None, image, *command)) == "the site's\ngdrcopy\nnobody's\ntopology"
    assert output(open_runtime.run(None, image, *after_opening(wheel))).startswith("the wheel's\n")
    assert "libgdrapi.so: cannot open" in open_runtime.run(None, image, *after_opening("libgdrapi.so")).stderr


def test_without_a_toolkit_it_gets_the_wheels_cudart_or_the_job_is_warned(apptainer, image, cluster, scratch, wheel):
    library(scratch / "libcudart.so", needs=["libabsent.so"])  # It hides any that this machine has, and cannot load.
    as_default(cluster, {"nccl_net": {"plugin": plugin_that_opens(scratch / "libnccl-net.so", "libcudart.so")}})
    for loaded in (wheel, library_of("", cluster.home / "site-packages/jaxlib/extension.so")):
        assert output(apptainer.run(None, image, *after_opening(loaded))) == "the wheel's"
    result = apptainer.run(None, image, *after_opening(), options=["-N2"])
    assert Like("...may use TCP...plugin needs libcudart.so...") in result.stderr.splitlines()
