"""Steps and jobs that start from inside a job."""

import pytest

from test.support import STEP, marked, modulefile


@pytest.fixture
def site(cluster):
    partitions = [{"match": "gpu", "default": "alpha"}, {"match": "other", "default": "gamma", "allow": "gamma"}]
    cluster.configure({"profiles": marked("alpha", "beta", "gamma"), "partitions": partitions})


def test_a_step_with_the_same_profile_keeps_what_the_script_changed(cluster, scratch, module_init):
    modulefile(scratch, "counted", f"if [module-info mode load] {{ exec echo load >> {scratch}/loads }}", "setenv A 1")
    cluster.configure({"profiles": {"p": {"modules": {"init": module_init, "use": scratch, "load": "counted"}}}})
    script = "export A=mine PATH=/mine:$PATH; for o in '' --gpuenv=P; do srun $o sh -c 'echo $A ${PATH%%:*}'; done"
    assert cluster.batch(script, "--gpuenv=p").output == "mine /mine\n" * 2
    assert (scratch / "loads").read_text() == "load\n"


@pytest.mark.usefixtures("site")
def test_a_step_with_another_profile_or_none_undoes_the_first(cluster):
    script = """export PATH=/mine:$PATH
        for name in beta none; do srun --gpuenv=$name sh -c 'echo ${MARK-none} ${GPUENV_PROFILE-none} $PATH'; done"""
    path = cluster.environment["PATH"]
    assert cluster.batch(script, "--gpuenv=alpha").output.splitlines() == [
        f"beta beta /opt/beta:/mine:{path}",
        f"none none /mine:{path}",
    ]


@pytest.mark.usefixtures("site")
def test_the_children_of_a_step_keep_that_steps_profile(cluster):
    script = f"for name in beta none; do srun --gpuenv=$name srun --overlap {STEP}; done; GPUENV=gamma srun {STEP}"
    assert cluster.batch(script, "-p", "gpu", "--gpuenv=alpha").output.split() == ["beta", "none", "gamma"]


@pytest.mark.usefixtures("site")
def test_steps_follow_a_profile_that_the_script_switched_to(cluster):
    script = f'for name in beta none; do eval "$(gpuenv env $name)"; srun {STEP}; done'
    assert cluster.batch(script, "-p", "gpu").output.split() == ["beta", "none"]


@pytest.mark.usefixtures("site")
def test_a_job_submitted_from_a_job_gets_its_own_partitions_rules(cluster):
    """Slurm passes the first job's option on to each. test/unit/choice_test.cpp has the other cases."""
    marks = {"other": "gamma", "plain": "none", "gpu": "beta"}
    inner = f"echo ${{MARK-none}} $PATH; srun {STEP}"
    submit = f'for partition in {" ".join(marks)}; do sbatch --parsable -p $partition --wrap "$INNER"; done'
    jobs = cluster.batch(submit, "-p", "gpu", "--gpuenv=beta", env={"INNER": inner}).output.split()
    for job, mark in zip(jobs, marks.values(), strict=True):
        path = ("" if mark == "none" else f"/opt/{mark}:") + cluster.environment["PATH"]
        assert cluster.finish(job).output.split() == [mark, path, mark]


def test_switching_profile_after_the_script_loaded_a_module_keeps_module_list_true(cluster, scratch, module_init):
    for name in ("one", "two", "own"):
        modulefile(scratch, name, f"prepend-path PATH /opt/{name}", f"setenv {name.upper()} 1")
    profiles = {name: {"modules": {"load": name}} for name in ("one", "two")}
    cluster.configure({"modules": {"init": module_init, "use": scratch}, "profiles": profiles})
    script = "module load own; srun --gpuenv=two bash -c 'echo ${ONE-unset} $PATH; module -t list 2>&1'"
    one, path, *loaded = (
        cluster.batch(script, "--gpuenv=one").output.replace("Currently Loaded Modulefiles:", "").split()
    )
    path = path.replace(f"{module_init.parent.parent}/bin:", "")  # Environment Modules adds its own.
    assert (one, path, loaded) == ("unset", f"/opt/two:/opt/own:{cluster.environment['PATH']}", ["own", "two"])


def test_a_later_step_fails_on_a_node_that_lacks_the_toolkit(cluster, scratch):
    script = f"rm {scratch}/bin/nvcc; srun echo started"
    cluster.run("sh", "-c", f"mkdir {scratch}/bin && cp /bin/true {scratch}/bin/nvcc")
    cluster.configure({"profiles": {"p": {"cuda": scratch}}})
    result = cluster.batch(script, "--gpuenv=p")
    assert result.state == "FAILED"
    assert f"{scratch}/bin/nvcc is missing on this node" in result.output
    assert "started" not in result.output
