"""${NAME} in a profile, outside a job."""

import json

from test.support import Like, assert_refused, environment, output
from tools.files import write


def test_settings_that_need_a_job_are_left_out_with_one_notice(host, scratch, env):
    env.add_torch("2.4.1", "12.1")
    rules = {
        "set": {"CACHE": "/tmp/${SLURM_JOB_ID}", "PLAIN": "${USER}", "TASK": "${SLURM_ARRAY_TASK_ID:-0}"},
        "prepend": {"PYTHONPATH": ["${CACHE}/lib", "/src"]},
    }
    profile = {"python": str(scratch / "venv"), "cudnn": "/local/${SLURM_JOB_ID}", "env": rules}
    file = write(scratch / "env.json", json.dumps(profile))

    result = host.cli("run", file, "env", "-0")
    got = environment(result)
    assert [got.get(name) for name in ("CACHE", "PLAIN", "TASK", "PYTHONPATH")] == [None, got["USER"], "0", "/src"]
    (notice,) = json.loads(output(host.cli("show", file, "--json")))["notices"]
    assert notice == Like("...${SLURM_JOB_ID}...left out...: CACHE, PYTHONPATH, cudnn")
    assert result.stderr == f"gpuenv: {notice}\n"
    report = json.loads(host.cli("doctor", "--json", "--profile", file).stdout)
    assert report["python"]["path"] == f"{scratch}/venv/bin/python"
    assert (report["verdict"], report["findings"][-1]["id"]) == ("unchecked", "not-followed")


def test_a_variable_that_no_job_would_have_either_is_still_an_error(host):
    host.configure({"profiles": {"p": {"env": {"set": {"A": "${PROJECT}"}}}}})
    assert_refused(host.cli("run", "p", "echo", "started"), "uses ${PROJECT}")


def test_an_expansion_past_the_limit_is_refused(host, scratch):
    """test/unit/project_test.cpp has each place where it can be."""
    file = write(scratch / "env.json", json.dumps({"env": {"set": {"A": "${BIG}" * 1000}}}))
    result = host.cli("run", file, "echo", "started", env={"BIG": "/" + "x" * 100_000})
    assert_refused(result, "limit of 128 KiB")
    assert len(result.stderr) < 500
