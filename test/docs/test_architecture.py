"""The source keeps to the layers that libgpuenv/layers.txt lists, and docs/architecture.md shows them."""

import graphlib
import itertools
import re

from tools.files import ROOT

PAGE = (ROOT / "docs/architecture.md").read_text()
WING, BUILDS_ON = {}, {}
for wing, lines in re.findall(r"(?m)^\[(\w+)\]$([^[]*)", (ROOT / "libgpuenv/layers.txt").read_text()):
    for name, used in re.findall(r"(?m)^([\w/]+):(.*)$", lines):
        WING[name], BUILDS_ON[name] = wing, used.split()


def layer_of(path):
    return max((name for name in BUILDS_ON if path.startswith(name + "/")), key=len, default=None)


def below(layer):
    return {used for direct in BUILDS_ON[layer] for used in {direct} | below(direct)}


def includes(*directories):
    for source in (path for directory in directories for path in (ROOT / directory).rglob("*")):
        if source.suffix in (".c", ".h", ".cpp", ".hpp", ".cu", ".cuh"):
            for header in re.findall(r'^#include ["<](.*)[">]', source.read_text(), re.MULTILINE):
                yield source.relative_to(ROOT), header


def test_includes_point_one_way():
    steps = {
        (layer_of(str(source.relative_to("libgpuenv"))), layer_of(header)) for source, header in includes("libgpuenv")
    }
    between_layers = {(user, used) for user, used in steps if user and used and user != used}
    assert ("config", "base") in between_layers
    graphlib.TopologicalSorter(BUILDS_ON).prepare()  # It raises an error for a cycle.
    assert {(user, used) for user, used in between_layers if used not in below(user)} == set()
    directories = {path.name for path in (ROOT / "libgpuenv").iterdir() if path.is_dir()}
    assert directories - {"include", "python"} == {name for name in BUILDS_ON if "/" not in name}


def test_the_wings_stand_apart():
    def wings_below(wing):
        return {WING[used] for layer in WING if WING[layer] == wing for used in below(layer) - {"elf"}}

    assert wings_below("ground") == {"ground"}
    assert wings_below("health") == {"ground", "health"}
    assert wings_below("environments") == {"ground", "environments"}
    assert "config" not in below("slurm")
    assert "elf" not in below("record") | below("gate")  # The plugin and libgpuenv.so need no libelf.


def test_the_page_shows_each_directory_in_its_wing():
    rows = re.findall(r"(?m)^\| (?:\*\*(\w+)\*\* )?\| `([\w/]+)/` \|", PAGE)
    wings = itertools.accumulate((wing.lower() for wing, _ in rows), lambda above, own: own or above)
    shown = {name: wing for wing, (_, name) in zip(wings, rows, strict=True)}
    assert shown == WING | {"include": "top", "python": "top"}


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
