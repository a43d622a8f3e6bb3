"""What the preload library adds to every process, and to importing torch."""

from statistics import median

from test.bench.measure import Command, in_turns, medians, paired_ratio, peak_megabytes, report, trial
from tools import deps
from tools.cluster import Cluster


def file_calls_of_watching(cluster: Cluster, importing: Command) -> None:
    """In a real job with a GPU. The loading of the preload library counts, and so does reading a directory."""

    def count(config: dict[str, object]) -> int:
        cluster.configure({"profiles": {"p": {}}} | config)
        trace = cluster.home / "trace"
        kinds = "trace=%file,getdents64,getcwd"
        cluster.run("srun", "--gpus=1", "--gpuenv=p", "strace", "-fqq", "-e", kinds, "-o", trace, *importing)
        return sum("resumed>" not in line for line in trace.read_text().splitlines())

    watched, plain = count({}), count({"job_records": False})
    figures = f"{watched}, against {plain} without a record: {watched - plain} more"
    report("File calls of `import torch` while it is watched", figures, "at most 20 more", watched - plain <= 20)


def run(cluster: Cluster) -> None:
    nccl = deps.site_nccl() / "lib/libnccl.so.2"
    directories = f"{nccl.parent}:{deps.toolkit_libraries('cuda-12.4')}"
    plain = {"LD_LIBRARY_PATH": directories, "GPUENV_LIBRARY_PATH": directories, "GPUENV_NCCL": nccl}
    preloaded = plain | {"LD_PRELOAD": cluster.prefix / "lib/gpuenv/libgpuenv_shadow.so"}

    loop: Command = ["/bin/sh", "-c", "for i in $(seq 200); do /bin/true; done"]
    trials = (trial(cluster, loop, variables) for variables in (plain, preloaded, plain | {"LD_PRELOAD": nccl}))
    bare, ours, peer = (total / 200 for total in medians(15, *trials))
    growth = peak_megabytes(cluster, ["/bin/true"], preloaded) - peak_megabytes(cluster, ["/bin/true"], plain)
    figures = f"{ours - bare:.2f} ms and {growth:.2f} MB more; preloading NCCL itself adds {peer - bare:.2f} ms"
    report("/bin/true under the preload", figures, "at most 0.3 ms and 1 MB", ours - bare <= 0.3 and growth <= 1)

    importing: Command = [deps.dependency("torch-2.5") / "bin/python", "-c", "import os, torch; os._exit(0)"]
    without, under = in_turns(121, trial(cluster, importing, plain), trial(cluster, importing, preloaded))
    ratio, low, high = paired_ratio(under, without)
    figures = f"{median(under):.0f} ms, against {median(without):.0f} ms without it; "
    figures += f"pair by pair {ratio - 1:+.1%} (95% interval: {low - 1:+.1%} to {high - 1:+.1%})"
    report("`import torch` (2.5.1) under the preload", figures, "at most 2% more", ratio <= 1.02)
    file_calls_of_watching(cluster, importing)
