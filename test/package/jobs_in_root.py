"""What test_distributions.py runs inside a root directory, where the packages are installed in /usr."""

import sys
from pathlib import Path

from test.docs.manual import INSTALLING, blocks_in
from test.main_job import run_main_job
from test.package.roots import gcc_8
from test.support import SHOW, marked, output, output_of
from tools import deps
from tools.cluster import running_cluster
from tools.files import write
from tools.simulated_node import SimulatedNode

USR = Path("/usr")


def packaged_cluster(gate=False, settings=""):
    return running_cluster(["gpu"], gate, settings + Path("/etc/more-slurm.conf").read_text(), installed=USR)


def main_job(module_system):
    with packaged_cluster(gate=True) as cluster:
        run_main_job(cluster, deps.module_init(module_system), gcc_8("g++"))


def gated_jobs_with_own_plugin(slurm):
    """With the manual's command. Slurm's commands are in `slurm` alone by the time that gpuenv looks for them."""
    (command,) = (block for block in blocks_in(INSTALLING, "sh") if "build-plugin" in block)
    line = output_of("sh", "-ec", command.replace("/opt/slurm", slurm)).splitlines()[-1]
    plugin = Path(line.split()[1])
    gpus = SimulatedNode(USR / "simulated-driver")
    plugstack = write(Path("/etc/plugstack.conf"), f"{line}\n")
    with packaged_cluster(settings=f"PlugStackConfig={plugstack}\n" + blocks_in(INSTALLING, "ini")[1]) as cluster:
        cluster.config = Path("/etc/gpuenv/gpuenv.json")
        cluster.configure({"profiles": marked("alpha"), "gate": {"mode": "enforce", "library_path": gpus.directory}})
        cluster.environment["PATH"] += f":{slurm}/bin"
        for name in ("scontrol", "sinfo", "squeue"):
            (USR / "bin" / name).unlink()

        link = plugin.with_name("slurm").rename("/moved")
        refused = cluster.run("gpuenv", "validate", "--node")
        assert "the gate cannot find scontrol" in refused.stdout + refused.stderr
        link.rename(plugin.with_name("slurm"))
        assert "this node is set up" in output_of("gpuenv", "validate", "--node", env=cluster.environment)

        job = ["srun", "-p", "gpu", "-w", "n1", "--gres=gpu:1", "--gpuenv=alpha", *SHOW]
        assert output(cluster.run(*job)) == "alpha"
        assert cluster.batch("echo $MARK", "--gpuenv=alpha").output.splitlines()[-1] == "alpha"
        gpus.describe({"stuck_one_at": 0.5})
        assert cluster.run(*job).returncode != 0
        assert "memory: 1 word read back wrong" in cluster.drain_reason("n1")
    print(output_of("gpuenv", "--version"))


globals()[sys.argv[1]](*sys.argv[2:])
