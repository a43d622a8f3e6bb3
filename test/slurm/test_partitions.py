"""A partition's rules, in each way that Slurm can start a job. test/unit/choice_test.cpp has the rules."""

import os

import pytest

from test.support import SHOW, assert_refused, environment, marked, on_terminal, output


@pytest.fixture(autouse=True)
def site(cluster):
    gpu = {
        "match": "g?u",
        "default": "alpha",
        "allow": ["alpha", "beta", "local"],
        "env": {"default": {"NCCL_P2P_DISABLE": "1"}},
        "profiles": {"beta": {"env": {"set": {"MARK": "gpu-beta"}}}, "local": {}},
    }
    partitions = [
        gpu,
        {"match": "gpu", "default": "gamma"},
        {"match": ["closed", "first"], "default": "beta"},
        {"match": "second", "default": "gamma"},
    ]
    cluster.configure({"profiles": marked("alpha", "beta", "gamma"), "partitions": partitions})


def test_the_first_matching_rule_gives_the_default_and_extra_variables(cluster):
    job = environment(cluster.run("srun", "-p", "gpu", "env", "-0"))
    assert (job["MARK"], job["NCCL_P2P_DISABLE"]) == ("alpha", "1")


def test_a_forbidden_profile_fails_the_job_and_names_the_allowed_ones(cluster):
    result = cluster.run("srun", "-p", "gpu", "--gpuenv=gamma", "echo", "started")
    assert_refused(result, '"gamma" is not allowed', '"gpu"', ": alpha, beta, local, none")


@pytest.mark.parametrize("partitions", ["closed,gpu", "gpu,closed"])
def test_a_list_of_partitions_follows_the_one_that_runs_the_job(cluster, partitions):
    assert output(cluster.run("srun", "-p", partitions, *SHOW)) == "alpha"
    result = cluster.batch("echo $MARK; srun printenv MARK", "-p", partitions)
    assert result.output.split() == ["alpha", "alpha"]


def test_every_task_of_an_array_gets_the_profile(cluster):
    result = cluster.batch("echo $MARK; srun printenv MARK", "-p", "closed,gpu", "--array=1-3", "--gpuenv=beta")
    assert (result.state, result.output.split()) == ("COMPLETED", ["gpu-beta"] * 6)


def test_each_component_of_a_heterogeneous_step_gets_its_own_partitions_default(cluster):
    result = cluster.run("srun", "-l", "-p", "first", *SHOW, ":", "-p", "second", *SHOW)
    assert sorted(output(result).splitlines()) == ["0: beta", "1: gamma"]


def test_a_heterogeneous_batch_job_follows_each_partition_or_its_one_named_profile(cluster):
    script = "echo $MARK; srun --het-group=0 printenv MARK; srun --het-group=1 printenv MARK"
    components = ["-p", "first", ":", "-p", "second"]
    assert cluster.batch(script, *components).output.split() == ["beta", "beta", "gamma"]
    assert cluster.batch(script, "--gpuenv=alpha", *components).output.split() == ["alpha"] * 3


def test_two_profiles_for_one_heterogeneous_job_are_refused(cluster):
    result = cluster.run("srun", "--gpuenv=alpha", "echo", "started", ":", "--gpuenv=beta", "echo", "started")
    assert_refused(result, "heterogeneous job", '"alpha" and "beta"')


@pytest.mark.parametrize(("option", "expected"), [("--gpuenv=beta", "is-gpu-beta"), ("--gpuenv=gamma", "not allowed")])
def test_a_job_on_a_terminal_gets_the_profile_or_the_error(cluster, option, expected):
    assert expected in on_terminal(
        cluster, "srun", "-p", "gpu", option, "--pty", "sh", "-c", "test -t 0 && echo is-$MARK"
    )


@pytest.mark.parametrize(
    ("options", "variable", "expected"),
    [([], "", "alpha"), (["--gpuenv=beta"], "", "gpu-beta"), ([], "beta", "gpu-beta")],
)
def test_srun_export_none_keeps_the_choice_and_a_usable_path(cluster, options, variable, expected):
    result = cluster.run("srun", "-p", "gpu", "--export=NONE", *options, "/usr/bin/env", "-0", env={"GPUENV": variable})
    job = environment(result)
    assert job["MARK"] == expected
    assert "/usr/bin" in job["PATH"].split(":")


def test_sbatch_export_none_keeps_the_choice_for_the_script_and_its_steps(cluster):
    if os.getuid() != 0:
        pytest.skip("sbatch --export=NONE needs a slurmd that is root, to read the user's login environment")
    result = cluster.batch("echo $MARK; srun /usr/bin/printenv MARK", "-p", "gpu", "--export=NONE", "--gpuenv=beta")
    assert result.output.split() == ["gpu-beta", "gpu-beta"]


def test_a_step_started_from_outside_the_job_gets_the_partitions_default(cluster):
    job = cluster.submit("sleep infinity", "-p", "gpu")
    cluster.wait_for_running(job)
    assert output(cluster.run("srun", f"--jobid={job}", "--overlap", *SHOW)) == "alpha"
