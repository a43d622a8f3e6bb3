"""Failures from public threads, and failures that were recorded on the test cluster. See README.md here."""

import json
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def cases(directory):
    for case in json.loads((HERE / directory / "cases.json").read_text()):
        marks = [pytest.mark.xfail(reason=case["missed"], strict=True)] if "missed" in case else []
        yield pytest.param(
            HERE / directory / case.get("file", f"{case['name']}.log"), case, id=case["name"], marks=marks
        )


@pytest.mark.parametrize(("log", "case"), [*cases("public"), *cases("recorded")])
def test_the_blame_and_the_quoted_line_are_right(explain, log, case):
    report = explain(log.read_bytes())
    assert report["blame"] == case["blame"]
    assert [found["line_number"] for found in report["findings"] if found["severity"] == "error"] == (
        [] if case["blame"] == "none" else [case["line"]]
    )


@pytest.mark.parametrize(("log", "case"), list(cases("endings")))
def test_the_answer_follows_from_how_the_job_ended(host, scratch, log, case):
    for stream in log.parent.glob(f"{case['name']}.*"):
        (scratch / stream.name).write_bytes(stream.read_bytes())
    report = json.loads(host.cli("explain", "--json", scratch / log.name).stdout)
    assert report["blame"] == case["blame"]
    if case["blame"] != "none":
        assert case["quote"] in report["findings"][0]["line"]


def test_a_case_that_is_missed_gets_no_other_answer_than_it_is_known_to(explain):
    missed = [case.values for case in cases("public") if case.marks]
    assert missed
    assert [explain(log.read_bytes())["blame"] for log, _ in missed] == [case["answer"] for _, case in missed]
