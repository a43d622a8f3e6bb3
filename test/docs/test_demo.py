"""The README's first commands, after their build."""

import sys

from test.support import output_of
from tools.files import ROOT


def test_the_tour_runs_to_its_end():
    assert "That was the tour" in output_of(sys.executable, "-m", "tools.demo", cwd=ROOT)


def test_the_shell_has_a_cluster():
    typed = "srun --gpuenv=cu124 nvcc --version\nexit\n"
    assert "release 12.4" in output_of(sys.executable, "-m", "tools.demo", "--shell", cwd=ROOT, input=typed)
