"""docs/installing.md, followed as root on overlays, so that this machine's own files do not change."""

import os
import shutil
import sys

import pytest

from test.docs.manual import INSTALLING, blocks_in
from test.support import output_of
from tools.cluster import slurm_release
from tools.files import ROOT

pytestmark = pytest.mark.packages


@pytest.fixture
def on_overlays(tmp_path):
    if os.getuid() != 0:
        pytest.skip("installing needs root")
    mounts = ""
    for name in ("usr", "etc", "var", "opt"):
        upper, work = tmp_path / name, tmp_path / f"{name}.work"
        upper.mkdir()
        work.mkdir()
        mounts += f"mount -t overlay none -o lowerdir=/{name},upperdir={upper},workdir={work} /{name}\n"
    return lambda script, **options: output_of("unshare", "--mount", "sh", "-ec", mounts + script, **options)


def test_the_debs_take_an_admin_from_init_to_a_gated_job_and_removing_them_keeps_the_config(on_overlays):
    assert on_overlays(f"exec {sys.executable} -m test.package.walk_through", cwd=ROOT).endswith("kept")


def test_a_plain_build_takes_a_slurm_from_another_prefix(on_overlays, tmp_path):
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns("build", ".*"))
    script = f"""
        mkdir -p /opt/slurm/include && mv /usr/include/slurm /opt/slurm/include/
        {blocks_in(INSTALLING, "sh")[-1]}
        test -e /opt/gpuenv/lib/gpuenv/spank_gpuenv.so
        /opt/gpuenv/bin/gpuenv --version"""
    variables = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count())}
    release = "{}.{:02}.".format(*slurm_release())
    assert f"\nSlurm: {release}" in on_overlays(script, cwd=source, env=variables)
