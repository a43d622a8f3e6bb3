"""What the submission filter adds to sbatch."""

import shutil

from test.bench.measure import Trial, medians, report, trial
from tools import deps
from tools.cluster import Cluster, running_cluster
from tools.files import write

NODES = {"v1": "Gres=gpu:v100:2 Feature=v100", "a1": "Gres=gpu:a100:2 Feature=a100", "h1": "Gres=gpu:h100:2"}
WITHOUT_FILTER = "".join(
    f"function slurm_cli_{hook}() return 0 end\n" for hook in ("setup_defaults", "pre_submit", "post_submit")
)
# What a job with that profile passes on to those that it submits.
IN_JOB = ["env", "SLURM_GPUENV=cu130", "SLURM_JOB_PARTITION=gpu"]


def sbatch(cluster: Cluster, has_filter: bool, *command: str) -> Trial:
    def run() -> float:
        write(cluster.root / "cli_filter.lua", WITHOUT_FILTER)
        if has_filter:
            shutil.copy(cluster.prefix / "share/gpuenv/cli_filter.lua", cluster.root)
        return trial(cluster, [*command, "--hold", "-p", "gpu", "job.sbatch"])()

    return run


def run(_: Cluster) -> None:
    venv = deps.dependency("torch-cuda13")
    with running_cluster(["gpu"], nodes=NODES, settings="CliFilterPlugins=lua\n") as cluster:
        nodes = [
            {"feature": "v100", "gpu": {"arch": "sm_70", "driver": "535"}},
            {"match": "h*", "gpu": {"arch": "sm_90"}},
        ]
        rule = {"match": "gpu", "gpu": {"arch": "sm_80", "driver": "580"}, "nodes": nodes}
        cluster.configure({"profiles": {"cu130": {"cuda": deps.cuda_13()}}, "partitions": [rule]})
        write(cluster.home / "job.sbatch", f"#!/bin/bash\nsource {venv}/bin/activate\npython -c 'import torch'\n")
        for subject, command, limit in [
            ("torch for CUDA 13 under auto", ["sbatch", "--gpuenv=auto", "-G1"], 300),
            ("a job that names no profile", ["sbatch", "-G1"], 20),
            ("a job with a profile and no GPU", ["sbatch", "--gpuenv=cu130"], 20),
            ("such a job that inherits its profile", [*IN_JOB, "sbatch"], 20),
        ]:
            bare, ours = medians(31, sbatch(cluster, False, *command), sbatch(cluster, True, *command))
            figures = f"{ours:.0f} ms, against {bare:.0f} ms without it: {ours - bare:.0f} ms more"
            report(f"sbatch with the filter, for {subject}", figures, f"at most {limit} ms more", ours - bare <= limit)
        if "v1" not in cluster.admin("squeue", "-ho", "%x"):
            raise RuntimeError("the filter has placed no job, so its time means nothing")
