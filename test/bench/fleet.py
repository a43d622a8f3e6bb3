"""`gpuenv fleet` on a large cluster, beside the tools that only fetch the same data."""

from test.bench.measure import Command, medians, peak_megabytes, report, trial
from tools.cluster import Cluster
from tools.simulated_fleet import running_fleet

FORMATS = {"text": [], "--json": ["--json"], "--html": ["--html", "fleet.html"]}


def measure(size: int) -> dict[str, tuple[float, float, float]]:
    """For each format: its milliseconds, its megabytes, and the milliseconds of the peer."""
    with running_fleet(size) as fleet:
        fleet.add_one_of_each_problem()
        commands: list[Command] = [
            [fleet.gpuenv, "--config", fleet.config, "fleet", *more] for more in FORMATS.values()
        ]
        fetch = trial(fleet, ["sh", "-c", f"sinfo --Node && cd {fleet.reports} && cat -- *.json >/dev/null"])
        peer, *ours = medians(7, fetch, *(trial(fleet, command) for command in commands))
        sizes = [peak_megabytes(fleet, command) for command in commands]
        return {name: (time, megabytes, peer) for name, time, megabytes in zip(FORMATS, ours, sizes, strict=True)}


def run(_: Cluster) -> None:
    small, large = measure(500), measure(5000)
    for name, (time, megabytes, peer) in large.items():
        figures = f"{time:.0f} ms and {megabytes:.0f} MB, against {peer:.0f} ms for `sinfo --Node` and `cat`"
        figures += f": {time / peer:.1f} times"
        report(
            f"fleet {name} on 5,000 nodes of 8 GPUs",
            figures,
            "at most 2 s and 300 MB",
            time <= 2000 and megabytes <= 300,
        )
        growth = time / small[name][0]
        figures = f"{small[name][0]:.0f} ms and {small[name][1]:.0f} MB for 500 nodes, so {growth:.1f} times"
        report("The same beside a tenth of the nodes", figures, "at most 10 times", growth <= 10)
