"""What is kept for a vendor, and `gpuenv evidence`."""

import json
import shutil

import pytest

from test.health.test_kernel_log import log_line, log_xid
from test.support import output
from tools.files import write
from tools.simulated_node import serial_number, uuid

PASSIVE = ("--level", "passive")


def evidence(node, *arguments):
    return json.loads(output(node.run("evidence", "--json", *arguments, env={})))


def problems(owner):
    """For each report that is kept, the checks that failed or warned."""
    return [
        " ".join(check["id"] for check in report["checks"] if check["status"] in ("failed", "warned"))
        for report in owner["reports"]
    ]


def with_reports(node):
    return {gpu["serial"]: problems(gpu) for gpu in evidence(node)["gpus"] if gpu["reports"]}


def test_a_report_has_what_is_printed_on_the_board_and_a_geforce_has_no_serial_number(node):
    node.describe({"1.nvmlDeviceGetSerial": 3, "1.nvmlDeviceGetBoardPartNumber": 3})
    verdict = node.gate(*PASSIVE)
    assert verdict.outcome == (0, "passed")
    assert [[gpu[key] for key in ("serial", "part_number", "vbios", "driver")] for gpu in verdict.report["gpus"]] == [
        [serial_number(0), "692-SIM00-0200-000", "96.00.00.00.01", "550.90.07"],
        [None, None, "96.00.00.00.01", "550.90.07"],
    ]


def test_the_evidence_survives_a_reboot_and_the_gpus_replacement(node, private_dev):
    node.gate(gpus="1")
    log_xid(private_dev, "48, pid=1, name=\x1b[2J, An uncorrectable double bit error")
    node.describe({"1.ecc_uncorrected": 2})
    assert node.gate(gpus="1").status == 1

    node.reboot()
    write(private_dev / "kmsg", "6,1,1,-;booted\n")
    node.describe({"1.serial": 9, "driver": "560.35.03"})
    assert node.gate(gpus="1").outcome == (0, "passed")
    old, new = evidence(node, "1")["gpus"]
    assert (old["uuid"], old["serial"], bool(old["left"]), problems(old)) == (
        uuid(1),
        serial_number(1),
        True,
        ["ecc xid"],
    )
    assert (new["serial"], new["left"], new["reports"], new["xids"]) == (serial_number(1, 9), None, [], [])
    assert old["trend"][0]["memory-bandwidth"] > 0
    assert old["trend"][0]["ecc-rate"] == 0

    text = output(node.run("evidence", serial_number(1), env={}))
    wanted = ["692-SIM00", "96.00.00.00.01", "job 7, driver 550.90.07", "2 uncorrected ECC", "): 48, pid=1", "Trend"]
    assert [part for part in wanted if part not in text] == []
    assert "\x1b" not in text
    assert serial_number(1, 9) not in text


def test_a_logbook_that_a_power_cut_has_emptied_still_has_the_faults(node):
    node.describe({"1.remap_pending": 1})
    node.gate(*PASSIVE)
    node.describe({"1.serial": 9})
    for _ in range(2):
        node.gate(*PASSIVE)
        write(node.state / "logbook-v1.json", "")
    assert with_reports(node) == {serial_number(1): ["remap"]}


def test_a_bad_link_is_in_the_evidence_of_both_its_ends(node):
    node.describe({"0.peer_corrupts_to": 1})
    node.gate()
    assert with_reports(node) == {serial_number(gpu): ["peer"] for gpu in (0, 1)}


def test_a_lost_gpu_is_named_by_the_serial_number_that_it_had(node, private_dev):
    node.gate(*PASSIVE, gpus="0,1,2,3")
    node.describe({"1.lost": 1})
    log_xid(private_dev, "79, pid=1, name=python, GPU has fallen off the bus.")
    assert node.gate(*PASSIVE).status == 1
    assert with_reports(node) == {serial_number(1): ["present"]}
    assert "fallen off the bus" in evidence(node, uuid(1)[:12])["gpus"][0]["xids"][0]["line"]


def test_when_it_is_in_doubt_which_gpu_is_lost_none_is_blamed(node):
    node.gate(*PASSIVE, gpus="0,1,2,3")
    node.describe({"1.lost": 1, "2.lost": 1})
    node.gate(*PASSIVE, gpus="2")
    assert (with_reports(node), problems(evidence(node))) == ({}, ["present"])
    node.gate(*PASSIVE, gpus="1,2")
    assert with_reports(node).keys() == {serial_number(1), serial_number(2)}


def test_a_slices_fault_is_kept_for_its_board(node):
    node.describe({"1.slices": 2, "1.ecc_uncorrected": 1})
    assert node.gate(*PASSIVE, gpus="0", CUDA_VISIBLE_DEVICES=uuid(1, 1)).status == 1
    assert with_reports(node) == {serial_number(1): ["ecc"]}


def test_repeats_of_a_report_push_out_neither_the_first_nor_another_fault(node):
    node.describe({"0.remap_pending": 1})
    node.gate(*PASSIVE, gpus="0")
    node.describe({"0.power_limit_w": 300})
    for job in range(100, 124):
        node.gate(*PASSIVE, gpus="0", SLURM_JOB_ID=str(job))
    (gpu,) = evidence(node, "0")["gpus"]
    assert problems(gpu) == ["remap"] + ["power-limit"] * 19
    assert [int(report["job"]) for report in gpu["reports"]] == [7, 100, *range(106, 124)]


def test_a_flood_of_xids_keeps_its_beginning_and_drops_those_of_applications_first(node, private_dev):
    node.gate(*PASSIVE)
    for text in [*(f"119, timeout {n}" for n in range(150)), *["13, Graphics Exception"] * 150]:
        log_xid(private_dev, text)
    log_line(private_dev, "nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Fatal, Link 48 LTSSM Fault Up")
    before_any_check = evidence(node, "1")
    for _ in range(2):
        node.gate(*PASSIVE)
    for found in (before_any_check, evidence(node, "1")):
        assert [int(xid["line"].split()[-1]) for xid in found["gpus"][0]["xids"]] == [*range(20), *range(70, 150)]
        assert len(found["xids"]) == 1


def test_only_root_reads_the_lines_that_name_other_users_programs(node, private_dev):
    log_xid(private_dev, "13, pid=1, name=secret-project, Graphics Exception")
    node.gate(*PASSIVE)
    holding = [file for file in node.state.rglob("*") if file.is_file() and "secret-project" in file.read_text()]
    assert [oct(file.stat().st_mode & 0o777) for file in holding] == ["0o600"]


def test_roots_own_check_leaves_evidence_too(node):
    node.describe({"2.bad_part": "fp32", "2.bad_sm": 1})
    assert node.check(CUDA_VISIBLE_DEVICES="2").status == 1
    assert with_reports(node) == {serial_number(2): ["sm-fp32"]}


def test_only_sixteen_former_gpus_are_remembered(node):
    for serial in range(1, 20):
        node.describe({"0.serial": serial, "0.remap_pending": 1})
        node.gate(*PASSIVE, gpus="0")
    assert len(with_reports(node)) == len(list((node.state / "evidence").iterdir())) == 17


@pytest.mark.parametrize("content", ["", "[1]", '{"checks": 7}', '{"checks": [7], "gpus": 1}'])
def test_a_damaged_report_is_named_and_the_rest_is_shown(node, content):
    node.describe({"0.remap_pending": 1})
    node.gate(*PASSIVE, gpus="0")
    damaged = write(node.state / "evidence" / uuid(0) / "1_failed-ecc.json", content)
    result = node.run("evidence", env={})
    assert "waiting for a reset" in output(result)
    assert f"{damaged} is damaged" in result.stderr


def test_with_nothing_recorded_or_no_such_gpu_it_says_what_to_do(node):
    node.gate(*PASSIVE)
    unknown = node.run("evidence", "17", env={})
    assert (unknown.returncode, 'UUID "17"' in unknown.stderr) == (2, True)
    shutil.rmtree(node.state)
    empty = node.run("evidence", env={})
    assert (empty.returncode, empty.stdout, "run `gpuenv check` as root" in empty.stderr) == (3, "", True)
