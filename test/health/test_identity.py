"""The gate checks the job's GPUs, and never touches another's."""

import pytest

from test.health.lone_node import OF_THE_REAL_MACHINE
from test.support import Like
from tools.files import write
from tools.simulated_node import uuid

# The device files are in the opposite order to the PCI addresses.
MINORS_REVERSED = {f"{gpu}.minor": 3 - gpu for gpu in range(4)} | {"fastest_last": 1}


def test_every_check_of_a_healthy_gpu_runs_and_passes(node):
    verdict = node.gate(gpus="1,3")
    assert (verdict.status, verdict.report["verdict"]) == (0, "passed")
    assert {check for check, _ in verdict.having("skipped") | verdict.having("warned")} <= OF_THE_REAL_MACHINE
    assert verdict.check("sm-tensor", "3") == "passed: correct on 4 of 4 SMs"
    (memory,) = (item for item in verdict.report["checks"] if (item["id"], item["gpu"]) == ("memory", "1"))
    assert memory["measures"]["share_of_free"] >= 0.95
    assert node.log("context") == [uuid(1), uuid(3)]


def test_a_fault_on_another_jobs_gpu_is_not_this_jobs_concern(node):
    node.describe({"0.lost": 1, "1.ecc_uncorrected": 1, "3.stuck_one_at": 0.5})
    assert (node.gate(gpus="2").status, node.log("context")) == (0, [uuid(2)])


@pytest.mark.parametrize(
    ("gres", "expected"),
    [
        ("Name=gpu File=/dev/nvidia[0-3]", 2),
        ("Name=gpu Type=a File=/dev/nvidia0\nName=gpu Type=b \\\n File=/dev/nvidia3 # the last", 0),
        ("NodeName=other Name=gpu File=/dev/nvidia[0-1]\nNodeName=n[1-2] Name=gpu File=/dev/nvidia[2-3]", 0),
        ('Name = gpu File = "/dev/nvidia0,\\\n/dev/nvidia3"', 0),
        ("AutoDetect=nvml", 1),
        ("AutoDetect=nvidia", 2),
        ("Name=gpu Type=b File=/dev/nvidia0\nName=gpu Type=a File=/dev/nvidia3", 3),
        ("AutoDetect=nvml\nNodeName=n1 AutoDetect=off Name=gpu File=/dev/nvidia[0-3]", 2),
    ],
)
def test_slurms_number_is_resolved_through_gres_conf(node, gres, expected):
    node.describe(MINORS_REVERSED)
    write(node.slurm_conf, "NodeName=n[1-2] Gres=gpu:a:1,gpu:b:1")
    write(node.directory / "gres.conf", gres)
    node.gate(gpus="1", SLURMD_NODENAME="n1")
    assert node.log("context") == [uuid(expected)]


def test_a_uuid_from_slurm_beats_any_number(node):
    node.describe(MINORS_REVERSED)
    verdict = node.gate(gpus="0", CUDA_VISIBLE_DEVICES=uuid(2))
    assert (verdict.report["gpus"][0]["uuid"], node.log("context")) == (uuid(2), [uuid(2)])


def test_each_mig_slice_of_the_job_is_checked_and_no_other(node):
    node.describe({"0.slices": 3, "1.slices": 2})
    wanted = [uuid(0, 2), uuid(1, 0)]
    verdict = node.gate(gpus="2,3", CUDA_VISIBLE_DEVICES=",".join(wanted))
    assert (verdict.report["verdict"], node.log("context")) == ("passed", wanted)
    node.describe({"0.slices": 3, "1.slices": 2, "1.stuck_one_at": 0.5})
    assert node.gate(gpus="2,3", CUDA_VISIBLE_DEVICES=",".join(wanted)).having("failed") == {("memory", "3")}


def test_without_nvml_the_kernels_still_run_on_the_right_gpu(node):
    node.describe({"fastest_last": 1, "nvmlInit": 12})
    verdict = node.gate(gpus="1")
    assert (verdict.check("memory", "1")[:6], node.log("context")) == ("passed", [uuid(1)])
    assert verdict.outcome == (0, "unchecked")  # Its ECC errors, for one, are not known.


def test_a_job_without_gpus_opens_neither_the_driver_nor_the_config(node):
    node.describe({"nvmlInit": "hang", "cuInit": "hang"})
    node.config.unlink()
    verdict = node.gate(gpus="")
    assert (verdict.status, verdict.stderr, verdict.report["checks"]) == (0, "", [])


def test_passive_creates_no_context_and_a_partition_can_choose_it(node):
    node.configure(partitions=[{"match": "short", "gate": {"level": "passive"}}])
    verdict = node.gate(SLURM_JOB_PARTITION="short")
    assert (verdict.report["level"], verdict.report["verdict"], node.log("context")) == ("passive", "passed", [])


def test_a_check_that_the_config_turns_off_is_reported_as_skipped(node):
    node.describe({"throttle": 0x8})
    node.configure(skip="throttle")
    verdict = node.gate()
    assert (verdict.status, verdict.check("throttle", "0")) == (0, "skipped: it is listed in gate.skip")


def test_check_takes_the_gpus_that_cuda_shows_it(node):
    node.describe({"fastest_last": 1})
    assert (node.check(CUDA_VISIBLE_DEVICES="0").status, node.log("context")) == (0, [uuid(3)])
    node.describe({})
    assert (node.check(SLURM_JOB_ID="7").status, node.log("context")) == (3, [])


@pytest.mark.parametrize(
    "gres",
    [
        "AutoDetect=rsmi",
        "Name=gpu File=/dev/dri/renderD[128-131]",
        "AutoDetect=nvml\nName=gpu MultipleFiles=/dev/kfd,/dev/dri/card0",
        "Name=gpu File=/dev/gpu[0-3] Flags=amd_gpu_env",
    ],
)
def test_gpus_of_another_make_are_left_unchecked(node, gres):
    node.describe({"cuInit": 999})
    write(node.directory / "gres.conf", gres)
    assert node.gate().outcome == (0, "unchecked")


def test_so_are_those_of_a_node_that_has_only_amds_driver(node, private_dev):
    node.describe({"nvmlInit": 9, "cuInit": 100})
    write(node.directory / "gres.conf", "AutoDetect=nvml")
    assert node.gate().status == 1
    write(private_dev / "kfd", "")
    assert node.gate().outcome == (0, "unchecked")


@pytest.mark.parametrize(
    ("machine", "gres", "words"),
    [
        ({"0.slices": 2}, "Name=gpu MultipleFiles=/dev/nvidia0,/dev/nvidia-caps/nvidia-cap21", "it is a MIG slice"),
        ({"0.slices": 2}, "Name=gpu File=/dev/nvidia-caps/nvidia-cap[21,30]", "it is a MIG slice"),
        ({}, "Name=gpu File=/dev/gpu[0-3]", "its file in gres.conf is not /dev/nvidiaN"),
        ({}, "Name=gpu Type=a File=/dev/nvidia0\nName=gpu Type=b File=/dev/nvidia1", "the node has several types"),
        (MINORS_REVERSED, "", "gres.conf does not list this node's GPUs"),
    ],
)
def test_a_gpu_that_cannot_be_identified_is_not_touched(node, machine, gres, words):
    node.describe(machine)
    write(node.directory / "gres.conf", gres)
    verdict = node.gate(gpus="0")
    assert (verdict.outcome, node.log("context")) == ((0, "unchecked"), [])
    assert verdict.check("present", "0") == Like(f"skipped: ...which GPU...: {words}...")


def test_numbers_that_may_have_shifted_since_a_gpu_vanished_are_not_trusted(node):
    node.describe({"gpus": 3})
    write(node.slurm_conf, "NodeName=n1 Gres=gpu:4")
    write(node.directory / "gres.conf", "AutoDetect=nvml")
    assert [node.gate(gpus=gpu, SLURMD_NODENAME="n1").report["verdict"] for gpu in "13"] == ["unchecked", "failed"]
    assert node.log("context") == []


def test_a_nested_include_is_found_as_either_release_of_slurm_finds_it(node):
    def checked(**variables):
        return node.gate("--level", "passive", gpus="0", **variables).report["gpus"][0]["uuid"]

    write(node.directory / "gres.conf", "Include parts/all.conf")
    write(node.directory / "parts/all.conf", "Include gpus.conf")
    beside_slurm_conf = write(node.directory / "gpus.conf", "Name=gpu File=/dev/nvidia2")
    assert checked() == uuid(2)
    write(node.directory / "parts/gpus.conf", "Name=gpu File=/dev/nvidia3")
    assert (checked(), checked(SLURM_JOB_START_TIME="1")) == ("", uuid(2))
    beside_slurm_conf.unlink()
    assert checked() == uuid(3)


def test_a_busy_slice_is_left_alone_and_passive_checks_name_only_the_jobs_slices(node):
    wanted = [uuid(0, 0), uuid(1, 1)]
    node.describe({"slices": 2, "1.process": 9})
    assert (node.gate(CUDA_VISIBLE_DEVICES=",".join(wanted)).status, node.log("context")) == (0, wanted[:1])
    report = node.gate("--level", "passive", CUDA_VISIBLE_DEVICES=",".join(wanted)).report
    assert ([gpu["uuid"] for gpu in report["gpus"]], report["verdict"]) == (wanted, "passed")


@pytest.mark.parametrize("left_out", [{"3.ecc_uncorrected": 1}, {"3.lost": 1}])
def test_a_health_check_passes_over_a_gpu_that_slurm_does_not_schedule(node, left_out):
    node.describe(left_out | {"2.slices": 0})
    write(node.directory / "gres.conf", "Name=gpu File=/dev/nvidia[0-2]")
    assert node.run("gate", env={"SLURM_CONF": node.slurm_conf}).returncode == 0
    assert node.log("context") == [uuid(0), uuid(1)]
