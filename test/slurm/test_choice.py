"""Which profile a job gets. test/unit/choice_test.cpp has the tables of names and of precedence."""

import pytest

from test.support import SHOW, STEP, Like, assert_refused, environment, marked, output

SCRIPT = "echo ${MARK-none}\n"


@pytest.fixture(autouse=True)
def site(cluster):
    profiles = marked("Alpha", "beta", "gamma", "old")
    profiles["Alpha"] |= {"aliases": ["first"], "description": "The first one"}
    profiles["old"] |= {"deprecated": "move to beta"}
    profiles["child"] = {"extends": "first", "env": {"set": {"EXTRA": "1"}}}
    cluster.configure({"profiles": profiles, "partitions": [{"match": "gpu", "default": "gamma"}]})


def test_an_alias_in_another_case_gives_the_canonical_profile(cluster):
    job = environment(cluster.run("srun", "--gpuenv=First", "env", "-0"))
    assert (job["GPUENV_PROFILE"], job["GPUENV_CONFIG"], job["MARK"]) == ("Alpha", str(cluster.config), "Alpha")


def test_extends_adds_to_the_parent(cluster):
    job = environment(cluster.run("srun", "--gpuenv", "child", "env", "-0"))
    assert (job["GPUENV_PROFILE"], job["MARK"], job["EXTRA"]) == ("child", "Alpha", "1")


def test_without_an_option_or_a_rule_a_job_is_untouched(cluster):
    def job_variables():
        result = cluster.run("srun", "-w", "n1", "env", "-0")
        assert result.stderr == ""
        return {name: name.startswith(("SLURM_", "SRUN_")) or value for name, value in environment(result).items()}

    with_plugin = job_variables()
    cluster.plug_in(None)
    assert with_plugin == job_variables()


def test_the_option_beats_a_directive_and_that_the_variable_for_a_batch_script_and_its_steps(cluster):
    script = f"#!/bin/bash\n#SBATCH --gpuenv=beta\n{SCRIPT}srun {STEP}\n"
    jobs = [cluster.submit(script, "-p", "gpu", *option, env={"GPUENV": "old"}) for option in (["--gpuenv=alpha"], [])]
    results = [(result.state, result.output.split()) for result in map(cluster.finish, jobs)]
    assert results == [("COMPLETED", ["Alpha"] * 2), ("COMPLETED", ["beta"] * 2)]


def test_the_variable_works_for_srun_and_loses_to_the_option(cluster):
    assert output(cluster.run("srun", *SHOW, env={"GPUENV": "beta"})) == "beta"
    assert output(cluster.run("srun", "--gpuenv=alpha", *SHOW, env={"GPUENV": "beta"})) == "Alpha"


def test_sallocs_steps_get_its_profile_unless_they_name_another(cluster):
    script = f'srun {STEP}; GPUENV=gamma srun {STEP}; srun --gpuenv=none {STEP}; eval "$(gpuenv env)"; {SCRIPT}'
    variables = {"GPUENV": "beta", "GPUENV_CONFIG": cluster.config}
    result = cluster.run("salloc", "--gpuenv=alpha", "sh", "-c", script, env=variables)
    assert output(result).split() == ["Alpha", "gamma", "none", "Alpha"]


@pytest.mark.parametrize("client", ["srun", "sbatch", "salloc"])
def test_list_prints_the_profiles_and_submits_nothing(cluster, client):
    jobs = cluster.admin("squeue", "-ht", "all", "-o", "%A").split()
    listing = output(cluster.run(client, "--gpuenv=list"))
    assert "Alpha  The first one (also first)" in listing
    assert "[default in gpu]" in listing
    assert "[deprecated: move to beta]" in listing
    assert set(cluster.admin("squeue", "-ht", "all", "-o", "%A").split()) <= set(jobs)


@pytest.mark.parametrize("command", [["srun", "echo"], ["sbatch", "--wrap"], ["salloc", "echo"]])
def test_an_unknown_name_is_refused_at_submit_time_with_the_nearest(cluster, command):
    result = cluster.run(command[0], "--gpuenv=btea", command[1], "started")
    assert_refused(result, 'gpuenv: no profile "btea"', 'did you mean "beta"?')
    assert result.stdout == ""
    assert_refused(cluster.run(*command, "started", env={"GPUENV": "btea"}), 'did you mean "beta"?')


def test_a_deprecation_notice_comes_once_however_many_tasks_and_steps(cluster):
    result = cluster.run("srun", "--gpuenv=old", "-N2", "-n8", "true")
    assert result.stderr.splitlines() == [Like('gpuenv: ..."old"...deprecated: move to beta')]
    assert cluster.batch("srun true; srun true", "--gpuenv=old").output.count("deprecated") == 1


def test_the_users_config_variable_does_not_reach_the_plugin(cluster, scratch):
    (scratch / "own.json").write_text('{"profiles": {"beta": {"env": {"set": {"MARK": "own"}}}}}')
    assert output(cluster.run("srun", "--gpuenv=beta", *SHOW, env={"GPUENV_CONFIG": scratch / "own.json"})) == "beta"


def test_a_large_config_gives_the_same_answer(cluster):
    cluster.configure({"profiles": marked(*(f"p{number}" for number in range(1000)))})
    assert output(cluster.run("srun", "--gpuenv=P999", *SHOW)) == "p999"
