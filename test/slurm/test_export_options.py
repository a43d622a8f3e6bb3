"""No way of choosing a batch job's environment loses the name of its profile."""

import os

import pytest

from test.support import STEP, assert_refused, marked, output
from tools.files import write

SCRIPT = f"PATH=/usr/bin:/bin; {STEP}; srun --export=ALL {STEP}; env | grep -c ^SLURM_SPANK_SLURM_GPUENV; true"


@pytest.fixture(autouse=True)
def site(cluster):
    cluster.configure(
        {"profiles": marked("named", "stale", "usual"), "partitions": {"match": "gpu", "default": "usual"}}
    )


def export_file(cluster, scratch, **variables):
    entries = {"SLURM_CONF": cluster.environment["SLURM_CONF"], "PATH": "/usr/bin:/bin"} | variables
    return f"--export-file={write(scratch / 'variables', ''.join(f'{n}={v}{chr(0)}' for n, v in entries.items()))}"


def test_the_script_and_its_steps_agree_whatever_sbatch_exports(cluster, scratch):
    file = export_file(cluster, scratch)
    project = write(scratch / "env.json", '{"env": {"set": {"MARK": "project"}}}')
    # As `env -0` saves them in another job.
    stale = dict.fromkeys(["GPUENV", "SLURM_GPUENV", "_SLURM_SPANK_OPTION_gpuenv_gpuenv"], "stale")
    cases = [
        ("named", "", [file, "--gpuenv=named"], {}),
        ("named", f"#SBATCH {file}\n#SBATCH --gpuenv=named", [], {}),
        ("named", "", [file], {"GPUENV": "named"}),
        ("named", "", [export_file(cluster, scratch / "old", **stale), "--gpuenv=named"], {}),
        ("named", "", ["--export=ALL,GPUENV=stale", "--gpuenv=named"], {}),
        ("named", "", [file, "--gpuenv=named", "--array=1"], {}),
        ("named", "#SBATCH --gpuenv=named\n#SBATCH hetjob\n#SBATCH -p gpu", [file], {}),
        ("project", "", [file, f"--gpuenv={project}"], {}),
        ("none", "", [file, "--gpuenv=none"], {}),
        ("usual", "", [file], {}),
    ]
    if os.getuid() == 0:  # Only a slurmd that is root can read the user's login environment.
        cases += [("named", "", [option, "--gpuenv=named"], {}) for option in ("--get-user-env", "--export=NONE")]
    jobs = [
        cluster.submit(f"#!/bin/bash\n{directives}\n{SCRIPT}", "-p", "gpu", *options, env=variables)
        for _, directives, options, variables in cases
    ]
    for job, (mark, *how) in zip(jobs, cases, strict=True):
        assert cluster.finish(job).output.split() == [mark, mark, "0"], how


def test_an_option_that_comes_too_late_for_a_heterogeneous_jobs_script_is_refused(cluster):
    result = cluster.run("sbatch", "--wrap", "true", "-n1", ":", "--gpuenv=named", "-n1")
    assert_refused(result, "only from its first component")
    assert cluster.admin("squeue", "-h") == ""


def test_a_job_that_submits_another_with_a_file_passes_its_profile_on(cluster, scratch):
    command = ["sbatch", "--parsable", "-p", "gpu", export_file(cluster, scratch), "--wrap", SCRIPT]
    job = output(cluster.run("srun", "-p", "gpu", "--gpuenv=named", *command))
    assert cluster.finish(job).output.split() == ["named", "named", "0"]


def test_with_a_file_a_node_that_cannot_read_the_config_still_knows_of_the_default(cluster, scratch):
    job = cluster.submit("echo started", "-p", "gpu", "--hold", export_file(cluster, scratch))
    cluster.configure("{")
    cluster.admin("scontrol", "release", job)
    assert cluster.finish(job).state == "FAILED"
