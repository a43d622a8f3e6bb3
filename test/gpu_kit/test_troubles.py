"""The kit on a GPU that is bad, hung or busy, and on a machine that lacks things."""

import os
import re
import select
import signal
import socket
import subprocess

import pytest

from test.support import processes_mentioning
from tools import deps
from tools.cluster import wait_until
from tools.simulated_node import uuid


def test_a_bad_gpu_fails_its_stages_with_the_values_and_the_kit_goes_on(rehearsal):
    rehearsal.gpus.describe({"bad_part": "fp32", "bad_sm": 1})
    results = rehearsal.run(1, 3, 5, 6)
    assert (results.status, results.verdicts) == (1, {1: "FAILED", 3: "FAILED", 5: "PASSED", 6: "FAILED"})
    assert re.search(r"SM 1 has 0x\w+, and the host has 0x\w+", results.stage(1))
    assert re.search("failed sm-fp32 on GPU 0[^:]* 4 of 5 runs: wrong", results.stage(3))
    assert "failed sm-fp32 on GPU 0: wrong answer" in results.stage(6)
    assert uuid(0)[:12] not in "".join(results.files.values())


def test_a_check_that_the_gate_turns_off_after_a_crash_fails_every_run(rehearsal):
    rehearsal.gpus.describe({"compute_special": 700})
    results = rehearsal.run(3)
    assert results.verdicts == {3: "FAILED"}
    assert "quick: 0 of " in results.stage(3)


def test_a_hung_stage_is_ended_with_the_processes_that_left_its_session(rehearsal):
    rehearsal.gpus.describe({"fill_memory": "wedge"})
    results = rehearsal.run(3, 5, "--stage-seconds", 20)
    assert (results.status, results.verdicts) == (1, {3: "TIMED OUT", 5: "PASSED"})
    assert "passive: 1 of 1 runs passed" in results.stage(3)
    assert "timed out quick-01 was stopped" in results.stage(3)
    assert rehearsal.gpus.log("wedged")
    assert processes_mentioning(str(rehearsal.kit)) == []


def test_an_interrupted_kit_leaves_what_it_has_and_no_process(rehearsal):
    rehearsal.gpus.describe({"fill_memory": "wedge"})
    process = rehearsal.start(3, 5)
    wait_until(lambda: rehearsal.gpus.log("wedged"), "the gate to hang")
    process.send_signal(signal.SIGTERM)
    results = rehearsal.finish(process)
    assert (results.status, results.verdicts) == (3, {3: "SKIPPED", 5: "SKIPPED"})
    assert "the kit was interrupted" in results.stage(5)
    assert "3-gate/passive-01.out" in results.files
    assert processes_mentioning(str(rehearsal.kit)) == []


def test_a_process_that_the_kit_did_not_start_is_left_alone(rehearsal):
    rehearsal.wrapper = ["bash", "-c", 'exec "$@" > >(cat)', "bash"]
    assert rehearsal.run(5).verdicts == {5: "PASSED"}


@pytest.mark.parametrize(
    ("machine", "reason"),
    [
        ({"process": 1}, "GPU 0: another process uses it"),
        ({"used_mib": 5000}, "GPU 0: 5000 MiB"),
        ({"cuInit": 803}, "cuInit gave error 803"),
        ({"cuInit": "crash"}, "survey ended with signal 6"),
    ],
)
def test_without_a_gpu_to_use_every_stage_is_skipped_and_says_why(rehearsal, machine, reason):
    rehearsal.gpus.describe(machine)
    results = rehearsal.run()
    assert (results.status, results.verdicts) == (3, dict.fromkeys(range(1, 7), "SKIPPED"))
    assert reason in results.stage(1)
    assert rehearsal.gpus.log("context") == []


def test_a_gpu_that_becomes_busy_is_left_alone_from_the_next_stage(rehearsal):
    rehearsal.add_sanitizer(f"#!/bin/sh\necho process 1 >{rehearsal.gpus.directory}/machine.txt\n")
    results = rehearsal.run(2, 5)
    assert (results.verdicts[5], rehearsal.gpus.log("context")) == ("SKIPPED", [])
    assert "GPU 0 is no longer free" in results.stage(5)


def test_only_the_gpus_in_cuda_visible_devices_are_used(rehearsal):
    rehearsal.environment["CUDA_VISIBLE_DEVICES"] = "2,3"
    results = rehearsal.run(3, "--gpus", 8, "--runs", 1)
    assert results.verdicts == {3: "PASSED"}
    assert "peer on GPU 2 to 3: median" in results.stage(3)
    assert set(rehearsal.gpus.log("context")) == {uuid(2), uuid(3)}


def test_an_ordinary_user_without_sanitizer_nccl_or_torch_gets_the_rest_and_no_pass(rehearsal, host):
    (rehearsal.gpus.directory / "libnccl.so.2").write_bytes(b"")  # Without the file, the system's would be found.
    os.chown(rehearsal.output, host.user.pw_uid, host.user.pw_gid)
    user = {name: value for name, value in host.as_user().items() if name not in ("cwd", "env")}
    results = rehearsal.run(2, 3, 6, "--runs", 1, **user)
    assert (results.status, results.verdicts) == (3, {2: "SKIPPED", 3: "INCOMPLETE", 6: "INCOMPLETE"})
    assert "compute-sanitizer is not on PATH" in results.stage(2)
    assert "no libnccl.so.2 was found" in results.stage(3)
    assert 'Profile "kit" is active and complete' in results.stage(6)
    assert "skipped torch: no Python with torch" in results.stage(6)


@pytest.mark.wheels
def test_the_real_torch_gets_the_profiles_nccl_and_is_skipped_where_it_needs_a_gpu(rehearsal):
    results = rehearsal.run(6, python=deps.dependency("torch-2.5") / "bin/python")
    assert results.verdicts == {6: "INCOMPLETE"}
    assert "passed shadowing" in results.stage(6)
    assert "cannot use this GPU" in results.stage(6)


@pytest.mark.parametrize(("options", "is_logged"), [([], False), (["--syslog"], True)])
def test_the_gate_writes_to_the_system_log_only_if_that_is_allowed(rehearsal, options, is_logged):
    private = ["/usr/bin/unshare", "--map-root-user", "--mount"]
    if subprocess.run([*private, "true"], capture_output=True).returncode != 0:
        pytest.skip(f"this machine does not allow {' '.join(private)}")
    dev = rehearsal.directory / "dev"
    dev.mkdir()
    (dev / "null").touch()
    mounts = f'mount --bind /dev/null {dev}/null && mount --rbind {dev} /dev && exec "$@"'
    rehearsal.wrapper = [*private, "sh", "-c", mounts, "sh"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
        log.bind(str(dev / "log"))
        assert rehearsal.run(3, "--runs", 1, *options).verdicts == {3: "PASSED"}
        assert bool(select.select([log], [], [], 0)[0]) == is_logged


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["7"], "there is no stage 7"),
        (["--runs", "0"], "not a whole number above 0"),
        (["--nccl", "/"], "libnccl.so.2 is missing from /"),
        (["--output", "absent"], "cannot write to the directory"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_runs(rehearsal, options, message):
    process = rehearsal.start(*options, stderr=subprocess.PIPE)
    assert message in process.communicate()[1]
    assert (process.returncode, list(rehearsal.output.iterdir())) == (2, [])
