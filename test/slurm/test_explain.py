"""`gpuenv explain ID`, on jobs that really fail."""

import json

import pytest

from test.support import marked, output
from tools import deps
from tools.cluster import slurm_release
from tools.files import write
from tools.tiny_env import TinyEnv
from tools.tiny_libraries import library


@pytest.fixture(autouse=True)
def site(cluster):
    cluster.configure({"profiles": marked("alpha")})


def explained(cluster, job):
    return json.loads(cluster.cli("explain", job, "--json").stdout)


def run_and_explain(cluster, script, *options):
    job = cluster.submit(script, *options)
    cluster.finish(job)
    return explained(cluster, job)


def test_a_module_that_fails_is_the_cause_of_what_is_then_missing(cluster, module_init):
    report = run_and_explain(cluster, f". {module_init}\nmodule load cuda/99\npython3 -c 'import torch'")
    assert [(found["id"], found["severity"]) for found in report["findings"]] == [
        ("module-error", "error"),
        ("python-package", "note"),
    ]
    assert (report["blame"], report["state"], report["confirmed"]) == ("environment", "FAILED", False)


@pytest.mark.parametrize("profile", [[], ["--gpuenv=alpha"]])
def test_the_output_is_found_and_the_rank_and_node_are_named(cluster, scratch, profile):
    program = write(scratch / "train.py", "import os\nprint(1 / (int(os.environ['SLURM_PROCID']) - 1))")
    options = ["-N2", "-J", "my [run]", "-D", str(scratch), "-o", "%x-%j.out", "-e", "%N-%j.err", *profile]
    report = run_and_explain(cluster, f"srun --label python3 {program}", *options)
    assert report["files"] == [str(next(scratch.glob(pattern))) for pattern in ("*.out", "*.err")]
    [cause] = report["findings"]
    assert (cause["line"], cause["rank"], cause["node"]) == ("1: ZeroDivisionError: division by zero", 1, "n2")


def test_a_missing_library_leads_to_the_profile_that_has_it(cluster, scratch):
    needed = library(scratch / "site/libsolver.so.3", ["solve"])
    source = write(scratch / "main.c", "void solve(void); int main(void) { solve(); }")
    output(cluster.run("cc", source, needed, "-o", scratch / "main"))
    profiles = marked("alpha") | {"solver": {"env": {"prepend": {"LD_LIBRARY_PATH": needed.parent}}}}
    cluster.configure({"profiles": profiles})
    report = run_and_explain(cluster, f"srun {scratch}/main", "--gpuenv=alpha")
    assert (report["confirmed"], report["findings"][0]["fix"]) == (True, "Submit the job with --gpuenv=solver")
    assert run_and_explain(cluster, f"srun {scratch}/main", "--gpuenv=solver")["blame"] == "none"
    from_file = explained(cluster, report["files"][0])
    assert (from_file["confirmed"], from_file["findings"][0]["fix"]) == (False, "Submit the job with --gpuenv=solver")


def test_doctor_confirms_a_fault_in_the_python_that_the_script_activated(cluster, scratch):
    TinyEnv(scratch / "venv").add_torch("2.4.1", "12.1").break_nccl()
    cluster.configure({"profiles": marked("alpha") | {"nccl": {"nccl": deps.site_nccl()}}})
    report = run_and_explain(cluster, f"{scratch}/venv/bin/python -c 'import torch'", "--gpuenv=alpha")
    assert (report["confirmed"], report["findings"][0]["id"]) == (True, "missing-symbol")
    assert "[wheels-overwrite]" in report["checked"][-1]
    assert report["findings"][0]["fix"].endswith("--gpuenv=nccl")
    claim = "echo 'ImportError: a.so: undefined symbol: other'; exit 1"
    assert run_and_explain(cluster, claim, "--gpuenv=alpha")["confirmed"] is False


def test_a_log_cannot_name_a_program_to_run(cluster, scratch):
    (scratch / "conda-meta").mkdir()
    write(scratch / ".venv/bin/python", f"#!/bin/sh\ntouch {scratch}/ran\n", executable=True)
    lines = (
        f'  File "{scratch}/lib/python3.11/site-packages/a.py", line 1\nlibabsent.so.1: cannot open shared object file'
    )
    report = run_and_explain(cluster, f"echo '{lines}'; exit 1", "--gpuenv=alpha")
    assert (report["blame"], report["confirmed"], (scratch / "ran").exists()) == ("environment", False, False)


def test_slurm_knows_of_a_failure_that_left_no_line(cluster):
    assert run_and_explain(cluster, "echo working; exit 3")["blame"] == "unknown"
    assert run_and_explain(cluster, "true")["blame"] == "none"


def test_a_whole_array_stands_for_its_first_task_that_failed(cluster):
    report = run_and_explain(cluster, 'python3 -c "1 / ($SLURM_ARRAY_TASK_ID - 2)"', "--array=1-3")
    assert (report["job"].split("_")[1], report["blame"]) == ("2", "program")


def test_a_profile_that_cannot_be_applied_is_the_cause(cluster):
    cluster.configure({"profiles": {"broken": {"cuda": "/absent"}}})
    job = cluster.submit("true", "--gpuenv=broken")
    cluster.finish(job)
    assert explained(cluster, job)["findings"][0]["id"] == "profile-failed"


@pytest.mark.parametrize("first_line", ["echo starting", ""])
@pytest.mark.parametrize("command, status", [("trainn", 127), ("/etc/passwd", 126)])
def test_the_status_gives_the_next_step_where_the_log_has_no_error(cluster, first_line, command, status):
    report = run_and_explain(cluster, f"{first_line}\n{command} >/dev/null 2>&1")
    assert report["findings"][0]["fix"].startswith(f"Status {status} ")


@pytest.mark.skipif(slurm_release() >= (23, 2), reason="this Slurm creates the directory")
def test_a_missing_directory_for_the_jobs_output_is_the_cause(cluster, scratch):
    [cause] = run_and_explain(cluster, "true", "-o", f"{scratch}/no logs/%j.out")["findings"]
    assert (cause["id"], f"mkdir -p '{scratch}/no logs'" in cause["fix"]) == ("missing-directory", True)
