"""doctor beside torch's own report, and as an environment grows."""

import shutil
from pathlib import Path

from test.bench.measure import Command, medians, peak_megabytes, report, trial
from tools import deps
from tools.cluster import Cluster
from tools.stand_ins import stand_in_toolkit
from tools.tiny_env import TAG, TinyEnv
from tools.tiny_libraries import library


def doctor(cluster: Cluster, prefix: Path, driver: str = "550.90.07") -> Command:
    return [cluster.gpuenv, "doctor", "--python", prefix, "--gpu", "sm_80", "--driver", driver]


def environment_with(prefix: Path, packages: int) -> Path:
    """Each package has an extension that needs torch, and a library of its own."""
    env = TinyEnv(prefix).add_torch(exports=["_ZN3c104usedEv"])
    own = library(env.site / "package/libown.so", ["own"])
    library(own.with_name(f"_C.{TAG}.so"), uses=["own", "_ZN3c104usedEv"], needs=[own, "libc10.so"], runpath="$ORIGIN")
    for number in range(packages):
        copy = shutil.copytree(own.parent, env.site / f"package{number}")
        env.record(f"package{number}", "1.0", *copy.iterdir())
    return prefix


def file_calls_of_auto(cluster: Cluster, venv: Path, profiles: int) -> int:
    toolkits = [stand_in_toolkit(cluster.root / f"cuda{profiles}-{n}", f"12.{n % 9}") for n in range(profiles)]
    cluster.configure({"profiles": {f"p{n}": {"cuda": root} for n, root in enumerate(toolkits)}})
    log = cluster.home / "calls"
    trace: Command = ["strace", "-f", "-qq", "-e", "signal=none", "-e", "trace=%file,getdents64", "-o", log]
    auto: Command = [cluster.gpuenv, "--config", cluster.config, "run", "auto", "--", "/bin/true"]
    cluster.run(*trace, *auto, env={"VIRTUAL_ENV": venv, "PATH": f"{venv}/bin:/usr/bin:/bin"}).check_returncode()
    return sum("resumed>" not in line for line in log.read_text().splitlines())


def run(cluster: Cluster) -> None:
    venv = deps.dependency("torch-2.5")
    collect_env: Command = [venv / "bin/python", "-m", "torch.utils.collect_env"]
    peer, ours = medians(7, trial(cluster, collect_env), trial(cluster, doctor(cluster, venv)))
    size = peak_megabytes(cluster, doctor(cluster, venv))
    figures = f"{ours:.0f} ms and {size:.0f} MB, against {peer:.0f} ms for collect_env: {peer / ours:.1f} times faster"
    report(
        "doctor on torch 2.5.1", figures, "at least 10 times faster, in under 100 MB", peer / ours >= 10 and size < 100
    )

    limited: Command = ["prlimit", f"--as={1 << 30}", *doctor(cluster, deps.dependency("vllm"), "580.65.06")]
    (vllm,) = medians(7, trial(cluster, limited))
    report("doctor on vLLM, with 1 GiB of address space", f"{vllm:.0f} ms", "at most 1 s", vllm <= 1000)

    small, large = (doctor(cluster, environment_with(cluster.root / f"env{count}", count)) for count in (100, 1000))
    few, many = medians(7, trial(cluster, small), trial(cluster, large))
    figures = f"{many:.0f} ms for 2,000 libraries, against {few:.0f} ms for 200: {many / few:.1f} times"
    report("doctor on ten times as many libraries", figures, "at most 10 times", many / few <= 10)

    one, twenty = (file_calls_of_auto(cluster, venv, count) for count in (1, 20))
    figures = f"{twenty} for 20 profiles, against {one} for one: {twenty / one:.2f} times"
    report("File-system calls of auto on torch 2.5.1", figures, "at most 1.5 times", twenty / one <= 1.5)
