"""One error in the config breaks only what depends on it. test/unit/broken_config_test.cpp has the kinds of error."""

import json

import pytest

from test.support import SHOW, STEP, assert_refused, marked, output

STARTED = ["echo", "started"]


@pytest.fixture(autouse=True)
def site(cluster):
    profiles = marked("good") | {"bad": {"cdua": "/x"}, "child": {"extends": "bad"}}
    rules = [
        {"match": "gpu", "default": "good"},
        {"match": "other", "default": "child"},
        {"match": "first", "defualt": "good"},
        {"match": "second", "gpu": {"arch": "A100"}},
        {"match": ["first", "second"], "default": "good"},
    ]
    cluster.configure({"profiles": profiles, "partitions": rules, "gate": {"levle": "deep"}})


def test_jobs_that_depend_on_no_error_hear_of_none(cluster):
    for options, mark in [([], "none"), (["--gpuenv=good"], "good"), (["-p", "other", "--gpuenv=good"], "good")]:
        result = cluster.run("srun", *options, *SHOW)
        assert (output(result), result.stderr) == (mark, "")
    assert cluster.batch(f"{STEP}; srun {STEP}", "-p", "gpu").output == "good\ngood\n"


def test_a_broken_profile_and_those_that_extend_it_are_refused_with_the_error(cluster):
    for name in ("bad", "child"):
        assert_refused(cluster.run("sbatch", f"--gpuenv={name}", "--wrap", "true"), 'unknown key "cdua"')
    assert_refused(cluster.run("srun", "-p", "other", *STARTED), 'profile "child"', 'unknown key "cdua"')


def test_a_broken_rule_keeps_its_partitions_from_the_later_rules(cluster):
    assert_refused(cluster.run("srun", "-p", "first", *STARTED), 'unknown key "defualt"', "--gpuenv=none")
    assert_refused(cluster.run("srun", "-p", "second", "--gpuenv=auto", *STARTED), "not an architecture")


def test_the_commands_work_with_the_rest_and_validate_lists_every_error(cluster):
    assert output(cluster.cli("run", "good", *SHOW)) == "good"
    assert cluster.cli("show", "good", "-p", "gpu").returncode == 0
    assert_refused(cluster.cli("run", "child", *STARTED), 'unknown key "cdua"')
    listed = json.loads(output(cluster.cli("list", "--json")))["profiles"]
    assert [one["name"] for one in listed if not one["problem"]] == ["good"]
    assert output(cluster.run("srun", "--gpuenv=list")).count("[broken") == 2
    validated = cluster.cli("validate", "--json")
    assert (validated.returncode, len(json.loads(validated.stdout)["problems"])) == (2, 4)


def test_the_list_names_the_partitions_whose_rule_is_broken(cluster):
    for result in (cluster.cli("list"), cluster.run("srun", "--gpuenv=list")):
        [line] = result.stderr.splitlines()
        assert "partition first, second" in line
        assert 'unknown key "defualt"' in line
        assert "[default in gpu" in output(result)
    assert cluster.cli("list", "-p", "gpu").stderr == ""
