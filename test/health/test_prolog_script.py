"""Only a verdict of the gate makes the prolog fail."""

import shutil
import subprocess

import pytest

from tools.files import ROOT, write


@pytest.mark.parametrize(
    ("program", "status"),
    [
        ('#!/bin/sh\n[ "$1" = --version ]', 1),
        ('#!/bin/sh\necho "version GLIBC_2.38 not found" >&2; exit 1', 0),
        ("#!/bin/sh\nexit 127", 0),
        ("#!/bin/sh\nkill -SEGV $$", 0),
        ("#!/absent/loader", 0),
        ("\x7fELF", 0),
        (None, 0),
    ],
)
def test_a_gpuenv_that_cannot_run_drains_nothing_and_is_logged(node, syslog, program, status):
    prolog = write(node.directory / "libexec/gpuenv/prolog", (ROOT / "etc/prolog").read_text(), executable=True)
    if program:
        write(node.directory / "bin/gpuenv", program, executable=True)
    assert subprocess.run([*node.wrapper, prolog], env={}, capture_output=True).returncode == status
    assert ["the gate could not check the GPUs" in line for line in syslog()] == [True] * (1 - status)


def test_a_gpuenv_without_its_library_drains_nothing(node):
    prefix = shutil.copytree(node.installation.prefix, node.directory / "prefix", ignore=lambda *_: ["lib"])
    result = subprocess.run(prefix / "libexec/gpuenv/prolog", env={}, capture_output=True, text=True)
    assert (result.returncode, "libgpuenv.so.1" in result.stderr) == (0, True)
