"""A running job outlives what an admin does to the config and to the install tree."""

import os
import shutil
import subprocess

import pytest

from test.support import PRINT_MAPS, STEP, marked, modulefile, output
from tools.cluster import wait_until
from tools.files import write
from tools.tiny_libraries import nccl


def run_across(cluster, scratch, change, script, *options, env=None):
    """Runs `script` in a job that started before `change` was made."""
    wait = f"touch {scratch}/running; until [ -e {scratch}/changed ]; do sleep 0.05; done\n"
    job = cluster.submit(wait + script, *options, env=env)
    wait_until((scratch / "running").exists, "the job to start")
    change()
    (scratch / "changed").touch()
    return cluster.finish(job)


@pytest.mark.parametrize(
    "config", ['{"profiles": {"alpha": {}, "beta": {"cdua": "/x"}}}', "{}"], ids=["typo", "retired"]
)
@pytest.mark.parametrize(
    ("options", "variable"), [(["--gpuenv=first"], ""), ([], "first"), ([], ""), (["--gpuenv=auto"], "")]
)
def test_a_step_that_keeps_its_jobs_profile_needs_no_config(cluster, scratch, config, options, variable):
    profiles = {"alpha": marked("alpha")["alpha"] | {"aliases": "first"}}
    cluster.configure({"profiles": profiles, "partitions": [{"match": "gpu", "default": "alpha"}]})
    script = f'srun {STEP}; srun --gpuenv=ALPHA {STEP}; eval "$(gpuenv env)"; gpuenv run first {STEP}'
    result = run_across(
        cluster, scratch, lambda: cluster.configure(config), script, "-p", "gpu", *options, env={"GPUENV": variable}
    )
    assert [line for line in result.output.splitlines() if "auto chose" not in line] == ["alpha"] * 3


@pytest.mark.parametrize("config", ["{", "{}"], ids=["typo", "retired"])
@pytest.mark.parametrize("start", ["salloc -Q --gpuenv=alpha", "sbatch -Q --wait -o out --export=NONE"])
def test_a_step_that_applies_its_jobs_profile_anew_needs_no_config_either(cluster, scratch, config, start):
    if "sbatch" in start and os.getuid() != 0:
        pytest.skip("sbatch --export=NONE needs a slurmd that is root, to read the user's login environment")
    rule = {"match": "gpu", "default": "alpha", "gpu": {"arch": "sm_90a"}, "env": {"set": {"HERE": "1"}}}
    cluster.configure({"profiles": marked("alpha"), "partitions": [{"match": "other", "allow": "none"}, rule]})
    step = "/bin/sh -c 'echo $MARK $HERE $CUDAARCHS'"
    script = "#!/bin/sh\ntouch running; until [ -e changed ]; do sleep 0.05; done\n"
    script += f"(srun {step}; srun --gpuenv=alpha {step}) >steps 2>&1"
    command = [*start.split(), "-p", "gpu", write(scratch / "job", script, True)]
    with subprocess.Popen(command, **cluster.as_user() | {"cwd": scratch}):
        wait_until((scratch / "running").exists, "the job to start")
        cluster.configure(config)
        (scratch / "changed").touch()
    assert (scratch / "steps").read_text() == "alpha 1 90a\n" * 2


def test_a_repair_needs_no_config(cluster, scratch):
    cluster.configure({"profiles": marked("alpha")})
    script = 'unset MARK; eval "$(gpuenv env)"; echo $MARK'
    assert run_across(cluster, scratch, cluster.config.unlink, script, "--gpuenv=alpha").output == "alpha\n"


def test_a_step_survives_the_removal_of_the_install_tree_that_started_the_job(cluster, scratch, module_init):
    modulefile(scratch / "modules", "tool")
    modules = {"init": module_init, "use": scratch / "modules", "load": "tool"}
    cluster.configure({"profiles": {"p": {"nccl": nccl(scratch / "nccl"), "modules": modules}}})
    old = shutil.copytree(cluster.prefix, scratch / "old", symlinks=True)
    cluster.plug_in("required", old)

    def upgrade():
        cluster.plug_in("required")
        shutil.rmtree(old)

    step = f"""gpuenv status; python3 -c "{PRINT_MAPS}" | grep gpuenv_
        env | grep -c {old}; gpuenv run none env | grep -c {cluster.prefix}/lib"""
    (scratch / "step.sh").write_text(step)
    run_across(cluster, scratch, upgrade, f"srun -o {scratch}/step.out bash {scratch}/step.sh", "--gpuenv=p")
    assert (scratch / "step.out").read_text().splitlines() == [
        'Profile "p" is active and complete.',
        f"{cluster.prefix}/lib/gpuenv/libgpuenv_shadow.so",
        "0",
        "0",
    ]


def test_a_job_that_the_first_release_started_keeps_and_undoes_its_profile(cluster):
    # As that release wrote it, for a job that named the profile by an alias, from a tree that is now gone.
    preload = "/gone/lib/gpuenv/libgpuenv_shadow.so"
    record = (
        f"1@profile=cu124@config={cluster.config}@partition=plain@job=$SLURM_JOB_ID@init=@auto=@file={preload}"
        "@name=GPUENV_COMMAND@after=/gone/bin/gpuenv@name=GPUENV_PROFILE@after=cu124"
        f"@name=LD_PRELOAD@after={preload}@name=MARK@after=old@end"
    )
    show = "sh -c 'echo ${MARK-none} ${LD_PRELOAD-none}' 2>/dev/null"
    script = f"""export GPUENV_UNDO={record} SLURM_GPUENV=cuda12 GPUENV_PROFILE=cu124 MARK=old
        export GPUENV_COMMAND=/gone/bin/gpuenv LD_PRELOAD={preload}; srun {show}; srun --gpuenv=none {show}"""
    assert output(cluster.run("salloc", "-Q", "bash", "-c", script)).splitlines() == [
        f"old {cluster.prefix}/lib/gpuenv/libgpuenv_shadow.so",
        "none none",
    ]
