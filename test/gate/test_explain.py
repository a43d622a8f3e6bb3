"""`gpuenv explain` asks whether the gate has found a fault since."""

import json

from test.support import Like
from tools.cluster import wait_until


def test_only_a_drain_by_the_gate_confirms_an_error_of_the_gpu(gated):
    messages = ["unspecified launch failure", "uncorrectable ECC error encountered", "device-side assert triggered"]
    jobs = [gated.submit(f"echo RuntimeError: CUDA error: {text}; exit 1", "-w", "n1") for text in messages]
    for job in jobs:
        gated.finish(job)

    def verdicts():
        reports = [json.loads(gated.cli("explain", job, "--json").stdout) for job in jobs]
        return [(report["blame"], report["confirmed"]) for report in reports]

    guesses = [("unknown", False), ("gpu", False), ("program", False)]
    assert verdicts() == guesses
    assert gated.node_states()["n1"] == "idle"
    gated.admin("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=new disk")
    assert verdicts() == guesses
    gated.resume()

    gated.gpus["n1"].describe({"0.stuck_one_at": 0.5})
    kept_off = gated.submit("true", "-w", "n1", "--gres=gpu:1", "--no-requeue")
    wait_until(lambda: gated.node_states()["n1"] == "drain", "n1 to drain")
    assert verdicts() == [("gpu", True), ("gpu", True), ("program", False)]
    assert gated.cli("explain", jobs[0]).stdout == Like("...drained n1 since ...: GPU 0...")
    gated.finish(kept_off)
    assert "[gate-failed]" in gated.cli("explain", kept_off).stdout
