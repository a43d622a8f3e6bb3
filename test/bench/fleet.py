"""`gpuenv fleet` on a large cluster, beside the tools that only fetch the same data."""

from statistics import median

from test.bench.measure import Command, in_turns, paired_ratio, peak_megabytes, report, trial
from tools.cluster import Cluster
from tools.simulated_fleet import SimulatedFleet, running_fleet

FORMATS = {"as text": [], "--json": ["--json"], "--html": ["--html", "fleet.html"]}
SAME_QUESTION = "sinfo --noheader --all --format='%N|%G|%T|%H|%E'"


def compare(name: str, small: SimulatedFleet, large: SimulatedFleet) -> None:
    def command(fleet: SimulatedFleet) -> Command:
        return [fleet.gpuenv, "--config", fleet.config, "fleet", *FORMATS[name]]

    fetch = trial(large, ["sh", "-c", f"{SAME_QUESTION} && cd {large.reports} && cat -- *.json >/dev/null"])
    peer, ours, tenth = in_turns(31, fetch, trial(large, command(large)), trial(small, command(small)))
    megabytes = peak_megabytes(large, command(large))
    report(
        f"fleet {name} on 5,000 nodes of 8 GPUs",
        f"{median(ours):.0f} ms and {megabytes:.0f} MB, against {median(peer):.0f} ms for `sinfo` and `cat`: "
        f"{paired_ratio(ours, peer)[0]:.1f} times as long",
        "at most 2 s and 300 MB",
        median(ours) <= 2000 and megabytes <= 300,
    )
    growth, low, high = paired_ratio(ours, tenth)
    report(
        "The same beside 500 nodes",
        f"{growth:.1f} times as long, pair by pair (95% interval {low:.1f} to {high:.1f})",
        "at most 10 times",
        growth <= 10,
    )


def run(_: Cluster) -> None:
    with running_fleet(500) as small, running_fleet(5000) as large:
        small.add_one_of_each_problem()
        large.add_one_of_each_problem()
        for name in FORMATS:
            compare(name, small, large)
