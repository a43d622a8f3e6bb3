"""A job or a step that is started from a container gets what it would get from the host."""

import json

import pytest

from test.support import environment, output
from tools.files import write

SHOW = ["sh", "-c", "echo $GPUENV_PROFILE,$CUDAARCHS,$NCCL_IB_HCA,$SECRET,$CACHE_ID,$GPUENV_UNDO_SETTINGS"]


@pytest.fixture(autouse=True)
def site(cluster):
    rules = {"set": {"NCCL_IB_HCA": "mlx5_0", "SECRET": "hunter2"}, "default": {"CACHE_ID": "c-${SLURM_JOB_ID}"}}
    partitions = [
        {"match": "gpu", "default": "site", "gpu": {"arch": "sm_80"}},
        {"match": "plain", "gpu": {"arch": "sm_70"}},
    ]
    cluster.configure({"profiles": {"site": {"env": rules}, "other": {}}, "partitions": partitions})


def inherited(result):
    """The images have no Slurm, so a client on the host gets the container's variables, as those of a new job."""
    unwanted = ("SLURM", "SRUN", "PYXIS", "_", "PATH", "LD_", "HOME", "TMPDIR")
    return {name: value for name, value in environment(result).items() if not name.startswith(unwanted)}


def test_a_new_job_loses_the_settings_and_keeps_the_users_own(runtime, image, cluster):
    inside = inherited(runtime.run(None, image, "env", "-0", env={"NCCL_IB_HCA": "own"}))
    assert (inside["NCCL_IB_HCA"], inside["CUDAARCHS"]) == ("mlx5_0", "80")
    assert output(cluster.run("srun", "-p", "plain", "--gpuenv=other", *SHOW, env=inside)) == "other,70,own,,,"
    assert output(cluster.run("srun", "-p", "plain", *SHOW, env=inside)) == ",,own,,,"
    changed = inside | {"SECRET": "mine"}
    assert output(cluster.run("srun", "-p", "gpu", "--gpuenv=none", *SHOW, env=changed)) == ",,own,mine,,"
    assert output(cluster.cli("run", "none", *SHOW, env=inside)) == ",,own,,,"
    child = environment(cluster.run("srun", "-p", "gpu", "env", "-0", env=inside))
    assert child["CACHE_ID"] == f"c-{child['SLURM_JOB_ID']}"


@pytest.mark.parametrize("options", [[], ["--cleanenv"]])
def test_a_project_leaves_no_secret_in_a_new_job_or_in_the_record(apptainer, image, cluster, scratch, options):
    variables = {"APPTAINERENV_SECRET": "hunter2", "APPTAINER_DOCKER_USERNAME": "hidden", "KEY_FILE": "/hidden/key"}
    project = write(scratch / "env.json", json.dumps({"env": {"set": variables}}))
    command = ["apptainer", "exec", "--userns", *options, image, "env", "-0"]
    inside = inherited(cluster.run("srun", f"--gpuenv={project}", *command, env=apptainer.variables))
    assert inside["SECRET"] == "hunter2"
    assert "hidden" not in inside["GPUENV_UNDO_SETTINGS"]
    assert "hunter2" not in output(cluster.run("srun", "--gpuenv=none", "env", env=inside))
