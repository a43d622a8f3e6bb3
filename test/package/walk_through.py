"""Types docs/installing.md's commands with the real packages, as root, where /usr, /etc and /var are throwaways."""

import subprocess
from pathlib import Path

from test.docs.manual import INSTALLING, blocks_in
from test.package.rpms import PACKAGES
from test.support import output_of
from tools import deps
from tools.cluster import running_cluster
from tools.files import write
from tools.simulated_node import SimulatedNode

write_config, link_hook_and_validate, *_ = blocks_in(INSTALLING, "sh")
plugstack_conf, slurm_conf = blocks_in(INSTALLING, "ini")

packages = list(PACKAGES.glob("*.deb"))
output_of("dpkg", "--install", *packages)
assert not Path("/etc/gpuenv").exists()

# The toolkit and the simulated driver go where real ones would be.
Path("/usr/local/cuda-12.4").symlink_to(deps.dependency("cuda-12.4"))
gpus = SimulatedNode(Path("/usr/local/lib/simulated-driver"))
write(Path("/etc/ld.so.conf.d/000-simulated-driver.conf"), f"{gpus.directory}\n")
output_of("ldconfig")

config = Path("/etc/gpuenv/gpuenv.json")
with running_cluster(["gpu"], settings=slurm_conf, installed=Path("/usr")) as cluster:
    cluster.environment["PATH"] = "/usr/bin:/bin"
    output_of("sh", "-ec", write_config, env=cluster.environment)
    write(cluster.root / "plugstack.conf", plugstack_conf)
    assert "this node is set up" in output_of("sh", "-ec", link_hook_and_validate, env=cluster.environment)

    job = ["srun", "-p", "gpu", "-w", "n1", "--gres=gpu:1", "--gpuenv=cu124"]
    gpus.describe({"stuck_one_at": 0.5})
    assert "release 12.4" in cluster.run(*job, "nvcc", "--version").stdout
    assert cluster.run(*job, "bash", "-lc", "command -v nvcc").stdout == "/usr/local/cuda-12.4/bin/nvcc\n"
    write(config, config.read_text().replace('"mode": "observe"', '"mode": "enforce"'))
    assert cluster.run(*job, "true").returncode != 0
    assert "memory: 1 word read back wrong" in cluster.drain_reason("n1")
    cluster.plug_in(None)

build = "cc /usr/share/gpuenv/examples/check.c $(pkg-config --cflags --libs gpuenv) -o /usr/local/bin/check"
output_of("sh", "-c", build)
assert subprocess.run("/usr/local/bin/check", capture_output=True).returncode == 1
output_of("dpkg", "--install", *packages)
output_of("dpkg", "--purge", *(package.name.split("_")[0] for package in packages))
assert config.exists()
assert Path("/var/lib/gpuenv/history-v1.json").exists()
print("kept")
