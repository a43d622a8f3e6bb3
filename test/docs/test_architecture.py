"""The source keeps to the layers that docs/architecture.md describes."""

import graphlib
import re

from tools.files import ROOT

PAGE = (ROOT / "docs/architecture.md").read_text()
# From the page's table: each directory of libgpuenv, and those that it builds on.
BUILDS_ON = {
    name: re.findall(r"`(\w+)`", used) for name, used in re.findall(r"(?m)^\| `(\w+)/` \|[^|]*\|([^|\n]*)\|$", PAGE)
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
    graphlib.TopologicalSorter(BUILDS_ON).prepare()  # It raises an error for a cycle.
    assert {(user, used) for user, used in between_layers if used not in below(user)} == set()
    assert {path.name for path in (ROOT / "libgpuenv").iterdir() if path.is_dir()} == BUILDS_ON.keys()


def test_only_the_plugin_includes_slurms_headers_and_only_the_probe_nvidias():
    found = list(includes("cli", "kernels", "libgpuenv", "spank"))
    assert {source.parts[0] for source, header in found if re.fullmatch(r"slurm/\w+\.h", header)} == {"spank"}
    assert {source.parts[0] for source, header in found if header in ("cuda.h", "nvml.h", "nccl.h")} == {"kernels"}


def test_the_plugins_prebuilt_part_sees_nothing_of_slurms():
    sources = {source.name for source, header in includes("spank") if re.fullmatch(r"slurm/\w+\.h", header)}
    assert sources == {"entry.c", "slurm_api.c"}


def test_every_path_on_the_page_exists():
    paths = re.findall(r"`((?:cli|docs|etc|kernels|libgpuenv|spank|test|tools)/[\w./]*)`", PAGE)
    assert len(paths) > 20
    assert [path for path in paths if not (ROOT / path).exists()] == []
