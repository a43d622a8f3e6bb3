"""`gpuenv fleet`, as an ordinary user runs it on a login node."""

import json
import os
import re
import shutil

import pytest

from test.hung_mount import hung_mount
from test.support import Like, output
from tools.files import write
from tools.simulated_fleet import DAY, add_finding, slow_down


def survey(fleet, *options):
    found = json.loads(output(fleet.cli("fleet", "--json", *options)))
    for node in found["nodes"]:
        node["state"] = node["state"].rstrip("*")  # Slurm stars these nodes at some time after its start.
    return found


def problems(fleet, *options):
    nodes = survey(fleet, *options)["nodes"]
    return {
        node["node"]: ["{kind}: {message}".format(**one) for one in node["problems"]]
        for node in nodes
        if node["problems"]
    }


def test_every_gpu_node_is_listed_once_with_the_gravest_problems_first(fleet):
    fleet.add_one_of_each_problem()
    nodes = survey(fleet)["nodes"]
    assert sorted(node["node"] for node in nodes) == sorted(fleet.names)
    assert [(node["node"], node["verdict"], *(one["kind"] for one in node["problems"])) for node in nodes[:11]] == [
        ("gpu37", "failed", "drained"),
        ("gpu12", "failed", "failing"),
        ("gpu3", "passed", "out-of-service"),
        ("gpu28", "passed", "warned"),
        ("gpu19", "unchecked", "unchecked"),
        ("gpu8", "passed", "silent"),
        ("gpu33", "passed", "repeat-offender"),
        ("gpu21", "passed", "slow"),
        ("gpu15", "passed", "differs"),
        ("gpu1", "passed"),
        ("gpu2", "passed"),
    ]
    assert (nodes[0]["state"], nodes[0]["time"][-1], nodes[4]["time"]) == ("drained", "Z", None)

    lines = output(fleet.cli("fleet")).splitlines()
    assert lines[1].startswith("gpu37") and lines[1].endswith("memory: 3 words read back wrong")
    assert lines[2].endswith("gate.mode is observe")
    assert lines[-1].startswith("40 GPU nodes: 1 drained, 1 failing") and lines[-1].endswith(
        "31 passed with no problem"
    )


def test_healthy_nodes_share_a_line_and_one_that_is_partly_checked_is_not_among_them(fleet):
    with fleet.changing("gpu5") as report:
        report["gpus"][1]["is_checked"] = False
    text = output(fleet.cli("fleet"))
    lists = re.findall(r"^idle\*?, passed with no problem: (.*)$", text, re.MULTILINE)
    assert len(lists) <= 2  # Slurm stars each of these nodes once it has tried to reach it.
    assert set(fleet.admin("scontrol", "show", "hostnames", ",".join(lists)).split()) == set(fleet.names) - {"gpu5"}
    assert text.splitlines()[-1] == Like("...39 passed ...no problem, 1 passed ...not checked yet")


def test_without_a_report_directory_it_shows_what_slurm_knows_and_calls_nothing_healthy(fleet):
    fleet.add_one_of_each_problem()
    fleet.configure({})
    assert {node["node"]: node["verdict"] for node in survey(fleet)["nodes"]} == dict.fromkeys(
        fleet.names, "unchecked"
    ) | {"gpu37": "failed"}
    assert list(problems(fleet)) == ["gpu37", "gpu3"]
    result = fleet.cli("fleet")
    assert ("passed" in output(result), "gate.report_dir is not set" in result.stderr) == (False, True)


def test_a_gpu_is_slow_only_beside_its_own_model(fleet):
    for name, share in (("gpu1", 0.8), ("gpu2", 0.95), ("gpu40", 0.8)):
        with fleet.changing(name) as report:
            slow_down(report["gpus"][3], share)
    with fleet.changing("gpu5") as report:
        report["gpus"][0]["gflops"] /= 2
        report["gpus"][1] |= {"name": "A rare model", "bandwidth": 100}
    found = problems(fleet)
    assert list(found) == ["gpu1", "gpu5", "gpu40"]
    assert ("GPU 3" in found["gpu1"][0], len(found["gpu5"]), "arithmetic" in found["gpu5"][0]) == (True, 1, True)


def test_a_node_that_differs_is_named_but_each_model_may_have_its_own_driver(fleet):
    for name in fleet.names[30:]:
        with fleet.changing(name) as report:
            report["driver"] = "470.1" if name == "gpu31" else "470.2"
    for name, key in (("gpu4", "gpuenv"), ("gpu6", "config")):
        with fleet.changing(name) as report:
            report[key] = "other"
    found = problems(fleet)
    assert found.pop("gpu31") == [Like("differs: ...driver is 470.1...9 of 10 ...GPU model is 470.2")]
    assert {name: texts[0].split(",")[0] for name, texts in found.items()} == {
        "gpu4": "differs: its gpuenv version is other",
        "gpu6": "differs: its config is other",
    }


def test_with_no_majority_both_sides_differ(fleet):
    for name in fleet.names[20:]:
        with fleet.changing(name) as report:
            report["config"] = "other"
    assert len(problems(fleet)) == 40


def test_the_limit_for_silence_is_an_option(fleet):
    with fleet.changing("gpu7") as report:
        report["time"] -= DAY // 2
    assert (problems(fleet), problems(fleet, "--silent-after", "6")) == ({}, {"gpu7": ["silent: no report for 12 h"]})
    assert fleet.cli("fleet", "--silent-after", "1d").returncode == 2


def test_a_node_that_an_admin_drained_still_shows_its_fault(fleet):
    with fleet.changing("gpu9") as report:
        text = add_finding(report, 1, "remap", "failed", "pending")
    fleet.drain("gpu9", "ticket 12 | \x1b[2Jwaiting")
    assert problems(fleet) == {"gpu9": ["out-of-service: ticket 12 | \x1b[2Jwaiting", f"out-of-service: {text}"]}
    assert "\x1b" not in output(fleet.cli("fleet"))


def edited(**changes):
    return lambda fleet, file: write(file, json.dumps(json.loads(file.read_text()) | changes))


def owned_by_a_user(fleet, file):
    if os.getuid() != 0:
        pytest.skip("only root can give a file to another user")
    os.chown(file, fleet.user.pw_uid, -1)


def replaced_by(make):
    return lambda fleet, file: (file.rename(file.with_suffix(".old")), make(file))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda fleet, file: write(file, file.read_text()[:300]), "not JSON"),
        (lambda fleet, file: write(file, ""), "not JSON"),
        (lambda fleet, file: write(file, "[" * 400_000 + "]" * 400_000), "a field is missing"),
        (lambda fleet, file: write(file, " " * 2_000_000), "larger than the limit"),
        (edited(gpus=7), "a field is missing"),
        (edited(version=2), "a format"),
        (edited(time=-(2**62)), "impossible value"),
        (edited(time=2**62), "in the future"),
        (edited(node="gpu3"), 'another node, "gpu3"'),
        (owned_by_a_user, "belongs to user"),
        (lambda fleet, file: file.chmod(0o666), "users can change it"),
        (replaced_by(lambda file: file.symlink_to(file.with_suffix(".old"))), "it is a link"),
        (replaced_by(lambda file: os.mkfifo(file, 0o644)), "not a regular file"),
    ],
)
def test_a_damaged_or_forged_report_is_named_and_counts_as_none(fleet, spoil, words):
    file = fleet.reports / "gpu2.json"
    file.unlink()
    without = survey(fleet)["nodes"]
    with fleet.changing("gpu2") as report:
        add_finding(report, 0, "memory", "failed", "forged")
    spoil(fleet, file)
    found = survey(fleet)
    assert found["nodes"] == without
    assert [(bad["file"], words in bad["problem"]) for bad in found["bad_reports"]] == [(str(file), True)]
    assert f"{file} is ignored" in output(fleet.cli("fleet"))


def test_a_report_adds_no_node_and_cannot_hide_a_drain(fleet):
    fleet.save(fleet.healthy_report("gpu99"))
    fleet.drain("gpu1", "gpuenv: GPU 0 ecc: 2 errors")
    found = survey(fleet)
    assert (len(found["nodes"]), found["nodes"][0]["problems"][0]["kind"]) == (40, "drained")
    assert [bad["problem"] for bad in found["bad_reports"]] == [Like("...no GPU node...")]


def test_the_reports_of_a_squashed_root_are_believed(fleet):
    if os.getuid() != 0:
        pytest.skip("only root can give a file to another user")
    for path, owner in (
        (fleet.reports / "gpu1.json", 65534),
        (fleet.reports / "gpu2.json", 4321),
        (fleet.reports, 4321),
    ):
        os.chown(path, owner, -1)
    assert (survey(fleet)["bad_reports"], problems(fleet)) == ([], {})


def test_a_partition_can_have_its_own_directory_and_the_later_report_counts(fleet, scratch):
    with fleet.changing("gpu1") as report:
        write(scratch / "gpu1.json", json.dumps(report | {"time": report["time"] + 1, "config": "later"}))
    partitions = [{"match": "gpu", "gate": {"report_dir": scratch}}]
    fleet.configure({"gate": {"report_dir": fleet.reports}, "partitions": partitions})
    assert list(problems(fleet)) == ["gpu1"]


def test_a_directory_that_is_missing_or_hangs_is_named_and_slurms_part_is_shown(fleet):
    fleet.drain("gpu1", "gpuenv: GPU 0 ecc: 2 errors")
    shutil.rmtree(fleet.reports)
    assert "No such file or directory" in survey(fleet)["notices"][0]
    with hung_mount(fleet.reports, killable=False):
        found = survey(fleet)
    assert ("did not answer" in found["notices"][0], found["nodes"][0]["verdict"]) == (True, "failed")


def test_without_slurm_it_says_so(host):
    result = host.cli("fleet", env={"SLURM_CONF": write(host.root / "no-slurm/slurm.conf", "")})
    assert (result.returncode, result.stdout, "`sinfo`" in result.stderr) == (3, "", True)


def test_errors_in_the_config_cost_a_notice_and_no_report(fleet):
    whole = survey(fleet)["nodes"]
    fleet.configure({"profiles": {"p": {"cdua": "/x"}}, "gate": {"report_dir": fleet.reports, "levle": "deep"}})
    broken = survey(fleet)
    assert [(one["node"], one["verdict"]) for one in broken["nodes"]] == [(one["node"], "passed") for one in whole]
    assert 'unknown key "cdua"' in broken["notices"][-2]
    assert "drains no node" in broken["notices"][-1]
