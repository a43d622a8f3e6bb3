"""Follows docs/installing.md with the real packages, as root, where test_packages.py has made /usr a throwaway."""

import subprocess
import sys
from pathlib import Path

from test.support import output_of
from tools.cluster import running_cluster
from tools.files import BUILD, write
from tools.simulated_node import SimulatedNode

packages = list((BUILD / "packages").glob("*.deb"))
output_of("dpkg", "--install", *packages)
assert not Path("/etc/gpuenv").exists()

with running_cluster(["gpu"], gate=True) as cluster:
    # The simulated driver goes where a real one would be.
    gpus = SimulatedNode(Path("/usr/local/lib/simulated-driver"))
    write(Path("/etc/ld.so.conf.d/000-simulated-driver.conf"), f"{gpus.folder}\n")
    output_of("ldconfig")
    cluster.environment["PATH"] = "/usr/bin:/bin"
    config = write(
        Path("/etc/gpuenv/gpuenv.json"), output_of("gpuenv", "init", "--search", sys.argv[1], env=cluster.environment)
    )
    write(cluster.root / "plugstack.conf", "required /usr/lib/gpuenv/spank_gpuenv.so\n")
    (cluster.root / "prolog").unlink()
    (cluster.root / "prolog").symlink_to("/usr/libexec/gpuenv/prolog")
    assert "this node is set up" in output_of("gpuenv", "validate", "--node", env=cluster.environment)

    job = ["srun", "-p", "gpu", "-w", "n1", "--gres=gpu:1", "--gpuenv=cu124", "nvcc", "--version"]
    gpus.describe({"stuck_one_at": 0.5})
    assert "release 12.4" in cluster.run(*job).stdout
    write(config, config.read_text().replace('"mode": "observe"', '"mode": "enforce"'))
    assert cluster.run(*job).returncode != 0
    assert "memory: 1 word read back wrong" in cluster.drain_reason("n1")
    cluster.plug_in(None)

output_of(
    "sh", "-c", "cc /usr/share/gpuenv/examples/check.c $(pkg-config --cflags --libs gpuenv) -o /usr/local/bin/check"
)
assert subprocess.run("/usr/local/bin/check", capture_output=True).returncode == 1
output_of("dpkg", "--install", *packages)
output_of("dpkg", "--purge", *(package.name.split("_")[0] for package in packages))
assert config.exists()
assert Path("/var/lib/gpuenv/history-v1.json").exists()
print("kept")
