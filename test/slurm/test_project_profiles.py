"""A project's own profile: `--gpuenv=./env.json`. test/unit/project_test.cpp has the kinds of mistake."""

import json
import os

import pytest

from test.support import SHOW, STEP, assert_refused, environment, marked, modulefile, output
from tools.files import write
from tools.tiny_env import TinyEnv

STARTED = ["echo", "started"]


def project(directory, mark, **keys):
    return write(directory / "env.json", json.dumps({"env": {"set": {"MARK": mark}}} | keys, default=str))


def within(cluster, directory, script):
    return cluster.run("bash", "-ec", f'cd "$1"; {script}', "bash", directory)


@pytest.fixture(autouse=True)
def site(cluster, monkeypatch):
    rule = {"match": "gpu", "allow": ["alpha"], "env": {"set": {"RULE": "gpu"}}}
    cluster.configure({"profiles": marked("alpha", "beta"), "partitions": [rule]})
    monkeypatch.setitem(cluster.environment, "GPUENV_CONFIG", str(cluster.config))


def test_it_extends_a_site_profile_and_its_paths_start_at_its_own_directory(cluster, scratch, module_init):
    directory = scratch / "me@lab ${x} 100%"
    TinyEnv(directory / ".venv")
    modulefile(scratch / "modules", "hdf5", "setenv HDF5 loaded")
    modules = {"init": module_init, "use": "../modules", "load": "hdf5"}
    env = {"prepend": {"PYTHONPATH": ["src", "."]}}
    file = project(directory, "", extends="ALPHA", python=".venv", modules=modules, env=env)
    job = environment(within(cluster, scratch, 'srun -p gpu --gpuenv="$(echo ./me*/env.json)" --chdir=/ env -0'))
    assert (job["GPUENV_PROFILE"], job["MARK"], job["RULE"], job["HDF5"]) == (str(file), "alpha", "gpu", "loaded")
    assert (job["VIRTUAL_ENV"], job["PYTHONPATH"]) == (f"{directory}/.venv", f"{directory}/src:{directory}")


@pytest.mark.parametrize(
    "how", ["sbatch --gpuenv=./env.json", "GPUENV=./env.json sbatch", "sbatch --export=NONE --gpuenv=./env.json"]
)
def test_an_edit_after_submission_reaches_neither_the_job_nor_its_steps(cluster, scratch, how):
    if "NONE" in how and os.getuid() != 0:
        pytest.skip("sbatch --export=NONE needs a slurmd that is root, to read the user's login environment")
    file = project(scratch, "submitted")
    steps = [
        STEP,
        f"srun --export=ALL --gpuenv=./env.json {STEP}",
        f"cd /; srun --export=ALL {STEP}; srun --export=NONE /bin/{STEP}",
        f"srun --export=ALL --gpuenv=beta srun --overlap --gpuenv={file} {STEP}",
        f'unset MARK; eval "$($GPUENV_COMMAND env)"; {STEP}',
    ]
    # On a busy machine, a step may otherwise wait for the one before it to be freed, and say so.
    write(scratch / "job.sh", "#!/bin/bash\nexport SLURM_OVERLAP=1\n" + "\n".join(steps))
    job = output(within(cluster, scratch, f"{how} --parsable --hold -o {cluster.home}/slurm-%j.out job.sh"))
    file.write_text("broken")
    cluster.admin("scontrol", "release", job)
    assert cluster.finish(job).output.split() == ["submitted"] * 6


def test_sallocs_steps_keep_it_and_a_new_job_reads_it_again(cluster, scratch):
    os.chown(project(scratch, "first"), cluster.user.pw_uid, -1)
    script = f"""sed -i s/first/second/ env.json; srun {STEP}; srun --gpuenv=./env.json {STEP}
        sbatch -Q --wait --gpuenv=./env.json -o out --wrap 'echo $MARK'; cat out"""
    write(scratch / "inside.sh", script)
    assert output(within(cluster, scratch, "salloc -Q --gpuenv=./env.json sh inside.sh")).split() == [
        "first",
        "first",
        "second",
    ]


def test_every_command_takes_it_and_outside_a_job_sees_each_edit(cluster, scratch):
    os.chown(project(scratch, "first", extends="alpha"), cluster.user.pw_uid, -1)
    script = f"""before=$(env); gpuenv run ./env.json {STEP}; eval "$(gpuenv env ./env.json)"; echo $MARK
        sed -i s/first/second/ env.json; srun {STEP}; eval "$(gpuenv env ./env.json)"; echo $MARK
        gpuenv status >/dev/null; eval "$(gpuenv env none)"; [ "$before" = "$(env)" ]"""
    assert output(within(cluster, scratch, script)).split() == ["first", "first", "second", "second"]
    shown = json.loads(output(cluster.cli("show", scratch / "env.json", "--json")))
    assert {"key": "MARK", "value": "second", "rule": f"{scratch}/env.json: env.set"} in shown["settings"]
    TinyEnv(scratch / "venv").add_torch("2.4.1", "12.1")
    report = cluster.cli("doctor", "--json", "--profile", project(scratch, "", python="venv")).stdout
    assert json.loads(report)["python"]["path"] == f"{scratch}/venv/bin/python"


def test_only_its_settings_travel_and_only_with_its_profile(cluster, scratch):
    text = '// hunter2\n{"description": "hunter2", "env": {"set": {"API_TOKEN": "swordfish"}}} /* hunter2 */'
    write(scratch / "env.json", text)
    count = "sh -c 'echo $(env | grep -c hunter2) $(env | grep -qe swordfish -e ^SLURM_GPUENV_PROJECT; echo $?)'"
    with_profile = ["", "srun --overlap --export=NONE /usr/bin/env"]
    without = ["srun --overlap --gpuenv=none", "srun --overlap --gpuenv=beta", "gpuenv run none", "gpuenv run beta"]
    without += ["srun --overlap --export=NONE --gpuenv=none /usr/bin/env"]
    lines = [f"{start} {count}" for start in with_profile + without]
    write(scratch / "count.sh", f"#!/bin/sh\n{count}")
    lines += [f"sbatch -Q --wait -o out {option} count.sh; cat out" for option in ("--gpuenv=none", "-p other")]
    write(scratch / "job.sh", "\n".join(lines))
    expected = ["0 0"] * len(with_profile) + ["0 1"] * (len(without) + 2)
    assert output(within(cluster, scratch, "srun --gpuenv=./env.json sh job.sh")).splitlines() == expected
    in_salloc = f"salloc -Q --gpuenv=./env.json srun --gpuenv=none {count}"
    assert output(within(cluster, scratch, in_salloc)) == "0 1"


def test_a_job_gets_the_settings_that_its_shell_had_to_leave_out(cluster, scratch):
    project(scratch, "${SLURM_JOB_ID}.${SLURMD_NODENAME}")
    check = """sh -c '[ "$MARK" = "$SLURM_JOB_ID.$SLURMD_NODENAME" ] && echo same'"""
    write(scratch / "job.sh", f"#!/bin/sh\n{check}")
    write(scratch / "inside.sh", f'eval "$(gpuenv env ./env.json)"; {STEP}; srun job.sh').chmod(0o755)
    (scratch / "job.sh").chmod(0o755)
    script = "sh inside.sh; salloc -Q sh inside.sh; sbatch -Q --wait -o out --gpuenv=./env.json job.sh; cat out"
    assert output(within(cluster, scratch, script)).split() == ["none", "same", "none", "same", "same"]
    project(scratch, "${SLURM_ARRAY_TASK_ID}")
    assert_refused(within(cluster, scratch, "srun --gpuenv=./env.json echo started"), "this job does not set")


def test_allow_applies_to_the_profile_that_it_extends(cluster, scratch):
    file = project(scratch, "own", extends="beta")
    facts = ['extends profile "beta"', 'not allowed in partition "gpu"']
    assert_refused(cluster.run("srun", "-p", "gpu", f"--gpuenv={file}", *STARTED), *facts)
    assert output(cluster.cli("admit", "-p", "gpu,other", "--", file)) == "partitions other"
    assert output(cluster.run("srun", "-p", "gpu", f"--gpuenv={project(scratch, 'alone')}", *SHOW)) == "alone"


def test_a_mistake_is_refused_at_submission(cluster, scratch):
    file = write(scratch / "env.json", '{\n"pyton": ".venv"}')
    result = cluster.run("sbatch", f"--gpuenv={file}", "--wrap", "true")
    assert_refused(result, "env.json:2: pyton: unknown key", 'did you mean "python"?')
    assert cluster.admin("squeue", "-h") == ""


def test_a_pipe_is_refused_and_not_waited_for(cluster, scratch):
    os.mkfifo(scratch / "pipe")
    assert_refused(cluster.run("srun", f"--gpuenv={scratch}/pipe", *STARTED), "not a regular file")


def test_the_largest_file_reaches_the_job_as_people_save_it(cluster, scratch):
    text = '\ufeff{"env": {"set": {"MARK": "big"}}} // a comment\r\n'.encode()
    (scratch / "env.json").write_bytes(text.ljust(32768))
    assert output(cluster.run("srun", f"--gpuenv={scratch}/env.json", *SHOW)) == "big"


def test_no_node_reads_the_file(cluster, scratch):
    """This variable gets past the client's check."""
    forged = {"SLURM_GPUENV": project(scratch, "read")}
    assert_refused(cluster.run("srun", *STARTED, env=forged), "env.json", "was not read")
