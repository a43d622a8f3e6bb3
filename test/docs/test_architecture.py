"""The source keeps to the layers that docs/architecture.md describes."""

import re

from tools.files import ROOT

HEIGHTS = {"shadow": 0, "base": 0, "rules": 1, "stack": 2, "doctor": 3, "health": 3, "setup": 3}


def includes(*folders):
    for source in (path for folder in folders for path in (ROOT / folder).rglob("*")):
        if source.suffix in (".c", ".h", ".cpp", ".hpp", ".cu", ".cuh"):
            for header in re.findall(r'^#include ["<](.*)[">]', source.read_text(), re.MULTILINE):
                yield source.relative_to(ROOT), header


def test_includes_point_one_way():
    steps = {(source.parts[1], header.split("/")[0]) for source, header in includes("libgpuenv")}
    between_layers = {(user, used) for user, used in steps if user != used and {user, used} <= HEIGHTS.keys()}
    assert ("rules", "base") in between_layers
    assert {(user, used) for user, used in between_layers if HEIGHTS[user] <= HEIGHTS[used]} == set()


def test_only_the_plugin_includes_slurms_headers_and_only_the_probe_nvidias():
    found = list(includes("cli", "kernels", "libgpuenv", "spank"))
    assert {source.parts[0] for source, header in found if header.startswith("slurm/")} == {"spank"}
    assert {source.parts[0] for source, header in found if header in ("cuda.h", "nvml.h", "nccl.h")} == {"kernels"}
