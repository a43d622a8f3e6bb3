"""The packages that `./run package` has built."""

import re

import pytest

from test.package.rpms import PACKAGES
from test.support import output_of

pytestmark = pytest.mark.packages


def files_in(package):
    if package.suffix == ".rpm":
        return {
            line.split()[-1]
            for line in output_of("rpm", "-qp", "--qf", "[%{FILEMODES:perms} %{FILENAMES}\n]", package).splitlines()
            if line[0] != "d"
        }
    return {line.split()[5][1:] for line in output_of("dpkg", "--contents", package).splitlines() if line[0] != "d"}


def test_lintian_reports_no_error():
    assert "E: " not in output_of("lintian", "--allow-root", *PACKAGES.glob("*.deb"))


def test_both_kinds_hold_the_same_files_and_none_that_enables_anything():
    debs, rpms = (
        {file for package in PACKAGES.glob(kind) for file in files_in(package)} for kind in ("*.deb", "*.rpm")
    )
    plugin = "/usr/lib/gpuenv/spank_gpuenv.so"
    assert {file.replace("/usr/lib/", "/usr/lib64/") for file in debs} | {plugin} == rpms
    assert plugin in debs
    assert all(file.startswith("/usr/") for file in debs)
    wanted = [
        "gpuenv.1.gz",
        "gpuenv.json.5.gz",
        "spank_gpuenv.8.gz",
        "completions/gpuenv",
        "_gpuenv",
        "gpuenv.pc",
        "gpuenvConfig.cmake",
        "prolog",
        "zz-gpuenv.sh",
    ]
    assert [name for name in wanted if not any(file.endswith(name) for file in debs)] == []
    for package in PACKAGES.glob("*.deb"):
        for script in re.findall(r"(?:pre|post)(?:inst|rm)", output_of("dpkg", "--info", package)):
            lines = output_of("dpkg", "--info", package, script).splitlines()
            assert {line.split()[0] for line in lines if line.strip()} == {"#!/bin/sh", "set", "if", "ldconfig", "fi"}


def test_the_plugin_is_tied_to_its_slurm_and_nothing_needs_cuda():
    (plugin,) = PACKAGES.glob("gpuenv-slurm*.deb")
    release = re.search(r"slurm(\d+\.\d+)", plugin.name)[1]
    assert f"slurm-wlm-basic-plugins (>= {release})" in output_of("dpkg", "--field", plugin, "Depends")
    assert f"slurm >= {release}" in output_of("rpm", "-qpR", *PACKAGES.glob("gpuenv-slurm*.rpm"))
    for package in PACKAGES.glob("*.deb"):
        assert not re.search("cuda|nvidia|nccl", output_of("dpkg", "--field", package, "Depends"))
