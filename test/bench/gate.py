"""What the gate costs apart from its GPU work, which only gpuenv-gpu-test on a GPU can measure."""

import shutil

from test.bench.measure import Command, medians, report, trial
from tools.cluster import Cluster
from tools.files import write
from tools.simulated_node import SimulatedNode


def run(cluster: Cluster) -> None:
    node = SimulatedNode(cluster.root / "gpus")
    prolog: Command = [cluster.prefix / "libexec/gpuenv/prolog", "--config", node.config]
    job = {"SLURM_JOB_ID": 1}
    empty, ours = medians(200, trial(cluster, ["/bin/sh", "-c", ":"]), trial(cluster, prolog, job))
    figures = f"{ours:.1f} ms, against {empty:.1f} ms for an empty shell script"
    report("The prolog, for a job without GPUs", figures, "under 10 ms", ours < 10)

    node.configure(reuse_s=600)
    with_gpu = job | {"SLURM_JOB_GPUS": 0, "SLURM_CONF": write(node.directory / "slurm.conf", "")}
    node.state.mkdir()
    shutil.chown(node.state, cluster.user.pw_uid)
    trial(cluster, prolog, with_gpu | {"SLURM_SCRIPT_CONTEXT": "epilog_slurmd"})()
    in_epilog = len(node.log("context"))
    trial(cluster, prolog, with_gpu)()
    in_prolog = len(node.log("context")) - in_epilog
    figures = f"{in_prolog} CUDA contexts, after {in_epilog} in the epilog"
    report("A prolog that reuses a pass, on a SIMULATED GPU", figures, "none", in_epilog > 0 and in_prolog == 0)

    node.describe({"cuInit": "hang"})
    (verdict,) = medians(3, trial(cluster, [*prolog, "--timeout", "1"], job | {"SLURM_JOB_GPUS": 0}, status=1))
    report("A SIMULATED hung driver, with timeout_s 1", f"a verdict after {verdict:.0f} ms", "2 s", verdict <= 2000)
