"""The folder that `./run gpu-kit` makes, in a root directory with glibc 2.28 and without Slurm or libelf."""

import os
import platform

import pytest

from test.gpu_kit.rehearsal import BRIEFLY, Results
from test.package.roots import bare_glibc_2_28
from tools.files import ROOT
from tools.gpu_kit import megabytes
from tools.simulated_node import SimulatedNode

pytestmark = pytest.mark.packages
KIT = ROOT / "build/gpu-kit"


def test_the_folder_is_under_40_mb():
    assert 10 < megabytes(KIT) < 40


@pytest.mark.skipif(os.getuid() != 0, reason="a root directory needs root")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the old libraries are for x86-64")
def test_the_kit_runs_on_glibc_2_28_with_nothing_installed(tmp_path):
    root = bare_glibc_2_28(tmp_path)
    SimulatedNode(root.changes / "driver")
    (root.changes / "results").mkdir()
    # It ends with 3, as there is no sanitizer and no torch.
    page = root.run(
        "sh", "-c", '"$@"; [ $? = 3 ]', "sh", KIT / "run", "--driver=/driver", "--output=/results", *BRIEFLY
    )
    results = Results(3, page, root.changes / "results")
    assert "glibc 2.28" in page
    assert results.verdicts == {1: "PASSED", 2: "SKIPPED", 3: "PASSED", 4: "INCOMPLETE", 5: "PASSED", 6: "INCOMPLETE"}
    assert "passed prolog: passed" in results.stage(6)
    assert 'Profile "kit" is active and complete' in results.stage(6)
