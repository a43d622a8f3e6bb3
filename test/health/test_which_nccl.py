"""Which NCCL `gpuenv check` tests, and what the simulated one shares with the real one."""

import shutil
import sys

import pytest

from test.support import output_of
from tools import deps

MAKE_ID = """
import ctypes, sys
made = ctypes.create_string_buffer(128)
assert ctypes.CDLL(sys.argv[1]).ncclGetUniqueId(made) == 0
print(made.raw.hex())
"""


@pytest.mark.parametrize("which", ["real", "simulated"])
def test_nccl_comm_id_does_not_give_two_processes_the_same_id(node, which):
    library = (deps.site_nccl() / "lib" if which == "real" else node.directory) / "libnccl.so.2"
    # With this variable, making an id opens no port.
    variables = {"NCCL_COMM_ID": "127.0.0.1:20000", "LD_LIBRARY_PATH": node.directory}
    assert len({output_of(sys.executable, "-c", MAKE_ID, library, env=variables) for _ in range(2)}) == 2


def test_check_tests_the_nccl_that_the_jobs_torch_would_load(node, env):
    shutil.copy(node.directory / "libnccl.so.2", env.add_torch().nccl)
    assert node.check(**env.variables).check("nccl").endswith(f"({env.nccl})")
    assert node.check().check("nccl").endswith(f"({node.directory}/libnccl.so.2)")


def test_check_does_not_test_the_sites_nccl_where_torch_keeps_its_own(node, env):
    site = node.directory / "libnccl.so.2"  # It lacks functions that this torch needs.
    preload = node.installation.prefix / "lib/gpuenv/libgpuenv_shadow.so"
    assert preload.is_file()
    verdict = node.check(GPUENV_NCCL=site, LD_PRELOAD=preload, **env.add_torch().variables)
    assert str(site) not in verdict.check("nccl")
    assert verdict.item("nccl")["could_not_run"]  # The wheel's copy is a stand-in that cannot run.


def test_check_says_that_it_cannot_test_a_statically_linked_nccl(node, env):
    verdict = node.check(**env.add_torch(style="static").variables)
    assert "torch 2.5.1 has NCCL statically linked into it" in verdict.stderr
    assert verdict.outcome == (0, "passed")
