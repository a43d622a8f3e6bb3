"""`gpuenv explain` asks whether the gate has found a fault since."""

import json

from test.support import Like
from tools.cluster import wait_until


def test_a_later_drain_counts_only_for_a_job_that_had_all_of_the_nodes_gpus(gated):
    messages = ["unspecified launch failure", "uncorrectable ECC error encountered", "device-side assert triggered"]

    def failed(*options):
        jobs = [
            gated.submit(f"echo RuntimeError: CUDA error: {text}; exit 1", "-w", "n1", *options) for text in messages
        ]
        for job in jobs:
            gated.finish(job)
        return jobs

    def verdicts(jobs):
        reports = [json.loads(gated.cli("explain", job, "--json").stdout) for job in jobs]
        return [(report["blame"], report["confirmed"]) for report in reports]

    with_none, with_one, with_all = failed(), failed("--gres=gpu:1"), failed("--gres=gpu:4")
    guesses = [("unknown", False), ("gpu", False), ("program", False)]
    assert verdicts(with_all) == guesses
    assert gated.node_states()["n1"] == "idle"
    gated.admin("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=new disk")
    assert verdicts(with_all) == guesses
    gated.resume()

    gated.gpus["n1"].describe({"3.stuck_one_at": 0.5})
    kept_off = gated.submit("true", "-w", "n1", "--gres=gpu:4", "--no-requeue")
    wait_until(lambda: gated.node_states()["n1"] == "drain", "n1 to drain")
    assert verdicts(with_none) == verdicts(with_one) == guesses
    assert verdicts(with_all) == [("gpu", False), ("gpu", True), ("program", False)]
    assert gated.cli("explain", with_one[0]).stdout == Like("...drained n1 since ...: GPU 3...Nothing shows...")
    gated.finish(kept_off)
    assert gated.cli("explain", kept_off).stdout == Like("...This is confirmed...[gate-failed]...")
