"""What a profile adds to starting a container."""

from test.bench.launch import cu124
from test.bench.measure import in_turns, report_paired, trial
from tools.cluster import Cluster
from tools.images import apptainer, build_image
from tools.net_plugin import net_plugin

PAIRS = 300


def run(cluster: Cluster) -> None:
    brings = cu124() | net_plugin(cluster.root / "net") | {"containers": {"nccl": True}}
    cluster.plug_in("required")
    cluster.configure({"profiles": {"plain": cu124(), "libraries": brings}})
    start = ["apptainer", "exec", "--userns", str(build_image(cluster.root / "image")), "/bin/true"]
    variables = {"PATH": f"{cluster.environment['PATH']}:{apptainer().parent}"}
    subjects = {"plain": "a toolkit and NCCL", "libraries": "a network plugin and NCCL for containers"}
    for name, subject in subjects.items():
        trials = [trial(cluster, ["srun", f"--gpuenv={profile}", *start], variables) for profile in (name, "none")]
        ours, bare = in_turns(PAIRS, *trials)
        report_paired(f"`srun apptainer exec` under a profile with {subject}, beside none", ours, bare, 0.05)
