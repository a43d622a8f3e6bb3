"""build-plugin, with this machine's compiler. test/package has it with RHEL 8's, and for another Slurm release."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from test.support import SHOW, marked, output, output_of
from tools.files import write


@pytest.fixture
def tree(cluster):
    """A copy of the installation, without a plugin."""
    copy = shutil.copytree(cluster.prefix, cluster.root / "a site's tree", symlinks=True)
    (copy / "lib/gpuenv/spank_gpuenv.so").unlink()
    yield copy
    shutil.rmtree(copy)


def build_plugin(tree, *arguments, **variables):
    command = [tree / "libexec/gpuenv/build-plugin", *arguments]
    return subprocess.run(command, env={"PATH": "/usr/bin"} | variables, umask=0o077, capture_output=True, text=True)


def slurm_headers(prefix, number):
    """This machine's, under another release's number."""
    version = shutil.copytree("/usr/include/slurm", prefix / "include/slurm") / "slurm_version.h"
    write(version, re.sub(r"(?m)^(#define SLURM_VERSION_NUMBER) .*", rf"\1 {number}", version.read_text()))
    return prefix


def test_the_plugin_that_it_builds_gives_a_job_its_profile(cluster, tree):
    plugin = tree / "lib/gpuenv/spank_gpuenv.so"
    assert output(build_plugin(tree, "/usr")).endswith(f"\nrequired {plugin}")
    (cluster.root / "site.so").symlink_to(plugin)
    write(cluster.root / "plugstack.conf", f"required {cluster.root}/site.so config={cluster.config}\n")
    cluster.configure({"profiles": marked("alpha")})
    assert output(cluster.run("srun", "--gpuenv=alpha", *SHOW)) == "alpha"
    assert 'no profile "beta"' in cluster.run("srun", "--gpuenv=beta", "true").stderr
    exports = [
        output_of("nm", "-Dj", "--defined-only", own / plugin.relative_to(tree)) for own in (tree, cluster.prefix)
    ]
    assert exports[0] == exports[1]
    assert "libstdc++" not in output_of("readelf", "-d", plugin)


def test_the_version_names_the_slurm_of_the_plugin_that_is_installed(tree, scratch):
    assert "Slurm: none" in output_of(tree / "bin/gpuenv", "--version")
    output(build_plugin(tree, slurm_headers(scratch / "$(odd) name", "0x190503")))
    assert "Slurm: 25.05.3\n" in output_of(tree / "bin/gpuenv", "--version")
    assert (tree / "lib/gpuenv/slurm").readlink() == scratch / "$(odd) name"


def test_a_build_that_fails_leaves_the_plugin_as_it_was(tree, scratch):
    plugin = write(tree / "lib/gpuenv/spank_gpuenv.so", "the one in use")
    before = sorted(plugin.parent.iterdir())
    for arguments, status, words in [
        ([], 2, "usage: build-plugin SLURM_PREFIX"),
        (["--prefix=/usr"], 2, "usage: build-plugin SLURM_PREFIX"),
        ([scratch], 1, f"{scratch}/include/slurm/slurm.h is missing"),
        ([slurm_headers(scratch / "old", "0x140b09")], 1, "needs Slurm 21.08 or newer"),
    ]:
        result = build_plugin(tree, *arguments)
        assert (result.returncode, words in result.stderr) == (status, True)
    assert (plugin.read_text(), sorted(plugin.parent.iterdir())) == ("the one in use", before)


def test_with_destdir_the_installation_is_not_changed(tree, scratch):
    output(build_plugin(tree, "/usr", DESTDIR=str(scratch)))
    staged = Path(f"{scratch}{tree}/lib/gpuenv")
    assert sorted(path.name for path in staged.iterdir()) == ["slurm", "spank_gpuenv.so"]
    assert not any((tree / "lib/gpuenv" / path.name).exists() for path in staged.iterdir())
