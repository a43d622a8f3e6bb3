"""The source keeps to the layers that docs/architecture.md describes."""

import re

from tools.files import ROOT

# Each directory of libgpuenv, and those that it builds on. It may also use whatever those build on.
BUILDS_ON = {
    "include": [],
    "shadow": [],
    "base": [],
    "env": ["base"],
    "gpu": ["base"],
    "elf": ["env", "gpu"],
    "config": ["env", "gpu"],
    "slurm": ["config"],
    "profile": ["slurm"],
    "health": ["profile"],
    "gate": ["health"],
    "doctor": ["health", "elf", "shadow"],
    "setup": ["health", "elf"],
}


def below(layer):
    return {used for direct in BUILDS_ON[layer] for used in {direct} | below(direct)}


def includes(*directories):
    for source in (path for directory in directories for path in (ROOT / directory).rglob("*")):
        if source.suffix in (".c", ".h", ".cpp", ".hpp", ".cu", ".cuh"):
            for header in re.findall(r'^#include ["<](.*)[">]', source.read_text(), re.MULTILINE):
                yield source.relative_to(ROOT), header


def test_includes_point_one_way():
    steps = {(source.parts[1], header.split("/")[0]) for source, header in includes("libgpuenv")}
    between_layers = {(user, used) for user, used in steps if user != used and {user, used} <= BUILDS_ON.keys()}
    assert ("config", "base") in between_layers
    assert {(user, used) for user, used in between_layers if used not in below(user)} == set()
    assert {path.name for path in (ROOT / "libgpuenv").iterdir() if path.is_dir()} == BUILDS_ON.keys()


def test_only_the_plugin_includes_slurms_headers_and_only_the_probe_nvidias():
    found = list(includes("cli", "kernels", "libgpuenv", "spank"))
    assert {source.parts[0] for source, header in found if header.startswith("slurm/")} == {"spank"}
    assert {source.parts[0] for source, header in found if header in ("cuda.h", "nvml.h", "nccl.h")} == {"kernels"}
