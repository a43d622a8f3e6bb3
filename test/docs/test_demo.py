"""The README's first commands, after their build."""

import sys

from test.support import output_of
from tools.demo import PAGE
from tools.files import ROOT


def test_the_tour_runs_to_its_end_and_leaves_a_page_of_the_fleet():
    PAGE.unlink(missing_ok=True)
    assert "That was the tour" in output_of(sys.executable, "-m", "tools.demo", cwd=ROOT)
    assert "read back wrong" in PAGE.read_text()


def test_the_shell_has_a_cluster():
    typed = "srun --gpuenv=cu124 nvcc --version\nexit\n"
    assert "release 12.4" in output_of(sys.executable, "-m", "tools.demo", "--shell", cwd=ROOT, input=typed)
