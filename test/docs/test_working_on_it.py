"""What CONTRIBUTING.md promises of the tests and their tools."""

import sys

import pytest

from test.support import output_of
from tools import deps
from tools.files import ROOT


def test_the_tests_that_need_no_slurm_start_none():
    def starts_slurm(*directories):
        plan = output_of(sys.executable, "-m", "pytest", "--setup-plan", *directories, cwd=ROOT)
        return "SETUP    S shared_cluster" in plan

    assert starts_slurm("test/slurm")
    assert not starts_slurm("test/cli", "test/doctor", "test/health", "test/shadow")


def test_a_conda_install_leaves_nothing_in_this_process_that_could_crash_its_exit(tmp_path):
    deps.Conda("tzdata").install(tmp_path / "present")
    assert (tmp_path / "present/share/zoneinfo/UTC").is_file()
    assert "rattler" not in sys.modules
    with pytest.raises(RuntimeError, match="failed"):
        deps.Conda("tzdata<0").install(tmp_path / "absent")
