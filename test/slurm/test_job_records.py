"""The record of each job that has a profile, and `gpuenv job`."""

import json
import os
import re
import subprocess

import pytest

from test.hung_mount import hung_mount
from test.slurm.records import JOB_ID, listed, record, running, store  # noqa: F401
from test.support import SHOW, marked, modulefile, output
from tools import deps
from tools.files import write
from tools.tiny_env import TinyEnv


def test_it_holds_the_stack_and_the_output_but_no_secret(cluster, scratch, store, cu124):
    TinyEnv(scratch / "venv").add_torch("2.4.1", "12.1")
    modulefile(scratch / "modules", "hdf5/1.14", "setenv HDF5 here")
    profile = {"cuda": cu124, "host_compiler": deps.HOST_COMPILER, "nccl": deps.site_nccl(), "python": scratch / "venv"}
    profile["modules"] = {"init": deps.module_init("lmod"), "use": scratch / "modules", "load": "hdf5"}
    profile["env"] = {"set": {"KEY": "${HF_TOKEN}"}}
    cluster.configure({"profiles": {"p": profile}})
    secrets = dict.fromkeys(["HF_TOKEN", "NCCL_TOKEN", "CUDA_API_KEY", "SLURM_JWT_COPY"], "hunter2")
    secrets["XLA_FLAGS"] = "--xla_dump_to=ftp://u:hunter2@host"
    options = ["--gpuenv=p", "-N2", "-J", "50% run", "-e", f"{scratch}/%x.err"]
    job = cluster.submit("srun echo hunter2 >/dev/null", *options, env=secrets | {"NCCL_DEBUG": "INFO"})
    assert cluster.finish(job).output + (scratch / "50% run.err").read_text() == ""

    found = record(cluster, job)
    assert [found[key] for key in ("job", "profile", "partition", "nodes")] == [job, "p", "plain", "n[1-2]"]
    assert found["output"] == [f"{cluster.home}/slurm-{job}.out", f"{scratch}/50% run.err"]
    assert (found["nvcc"]["version"], found["nccl"]["version"]) == ("12.4", "2.21.5")
    assert found["compiler"]["version"] == output(cluster.run(deps.HOST_COMPILER, "-dumpversion"))
    assert (found["python"]["path"], found["packages"]["torch"]) == (f"{scratch}/venv/bin/python", "2.4.1")
    assert (found["modules"], found["variables"]["NCCL_DEBUG"]) == (["hdf5/1.14"], "INFO")
    assert {"key": "cuda", "value": str(cu124), "rule": "profiles.p.cuda"} in found["settings"]
    [file] = store.iterdir()
    assert "hunter2" not in file.read_text()
    assert (file.stat().st_uid, file.stat().st_mode & 0o77, store.stat().st_mode & 0o77) == (cluster.user.pw_uid, 0, 0)


def test_no_value_of_a_projects_env_is_stored_and_two_jobs_still_differ(cluster, scratch, store):
    def run(token):
        settings = {
            "GITHUB_PAT": token,
            "PLAIN": "hunter2",
            "NCCL_SOCKET_IFNAME": "hunter3",
            "MAX_TOKENS": "1234567890",
        }
        env = {"set": settings, "prepend": {"LD_LIBRARY_PATH": "/opt/hunter4"}}
        project = write(scratch / "env.json", json.dumps({"extends": "alpha", "env": env}))
        program = "import ctypes, os; print(os.environ['SLURM_JOB_ID']); ctypes.CDLL('libcudnn.so.1')"
        return cluster.run("srun", "--gpus=1", f"--gpuenv={project}", "python3", "-c", program).stdout.strip()

    first, same, other = run("hunter5"), run("hunter5"), run("hunter6")
    stored = "".join(file.read_text() for file in store.iterdir())
    assert ("hunter" in stored, "1234567890" in stored, record(cluster, first)["observed"]) == (False, False, True)
    shown = {setting["key"]: setting["value"] for setting in record(cluster, first)["settings"]}
    assert (shown["MARK"], shown["PLAIN"]) == ("alpha", "(not recorded)")

    def subjects(job):
        found = json.loads(output(cluster.cli("job", first, job, "--json")))["differences"]
        return {difference["subject"] for difference in found} - {"nodes", "variable CUDA_VISIBLE_DEVICES"}

    assert (subjects(same), subjects(other)) == (set(), {"setting GITHUB_PAT"})


def test_a_project_that_is_too_large_to_be_saved_leaves_no_secret_either(cluster, scratch, store):
    variables = {f"V{number}": "x" for number in range(1500)} | {"API_TOKEN": "hunter2"}
    project = write(scratch / "env.json", json.dumps({"env": {"set": variables}}))
    assert output(cluster.run("srun", f"--gpuenv={project}", "printenv", "API_TOKEN")) == "hunter2"
    [file] = store.iterdir()
    assert "hunter2" not in file.read_text()


def test_two_jobs_are_listed_and_compared(cluster, scratch):
    jobs = []
    for name, torch in [("alpha", "2.4.1"), ("beta", "2.5.0")]:
        TinyEnv(scratch / name).add_torch(torch, "12.1")
        command = [scratch / name / "bin/python", "-c", "import os; print(os.environ['SLURM_JOB_ID'])"]
        jobs.append(output(cluster.run("srun", f"--gpuenv={name}", "-J", "a\x1b[2Jb\u009b", *command)))
    table = output(cluster.cli("job")).splitlines()
    assert [line.split()[0] for line in table] == ["JOB", *reversed(jobs)]
    assert table[1].endswith("a\\x1b[2Jb\\x9b")
    differences = json.loads(output(cluster.cli("job", *jobs, "--json")))["differences"]
    assert {"subject": "package torch", "first": "2.4.1", "second": "2.5.0"} in differences
    assert "partition" not in [difference["subject"] for difference in differences]
    assert re.search(rf"profile\n +{jobs[0]} +alpha\n +{jobs[1]} +beta\n", output(cluster.cli("job", *jobs)))
    assert "no difference" in output(cluster.cli("job", jobs[0], jobs[0]))


def test_only_a_jobs_own_profile_is_recorded(cluster):
    output(cluster.run("srun", "true"))
    output(cluster.run("srun", "-p", "gpu", "--gpuenv=none", "true"))
    assert listed(cluster) == []
    script = "GPUENV=beta srun true; srun --gpuenv=beta true; srun printenv SLURM_JOB_ID; srun --gpuenv=beta true"
    for job in [
        cluster.batch(script, "--gpuenv=alpha").output.strip(),
        output(cluster.run("salloc", "-Q", "--gpuenv=alpha", "sh", "-c", script)),
        output(cluster.run("salloc", "-Q", "-p", "gpu", "sh", "-c", script)),
        output(cluster.run("srun", "-p", "gpu", *JOB_ID)),
        output(cluster.run("srun", "-p", "gpu", "--gpuenv=auto", *JOB_ID)),
    ]:
        assert record(cluster, job)["settings"][0]["value"] == "alpha"
    assert len(listed(cluster)) == 5


def test_the_admin_can_turn_records_off(cluster, store):
    cluster.configure({"profiles": marked("alpha"), "job_records": False})
    job = output(cluster.run("salloc", "-Q", "--gpuenv=alpha", "srun", *JOB_ID))
    output(cluster.run("srun", "--gpuenv=alpha", "true"))
    assert not store.parent.exists()
    assert f"no record of job {job}" in cluster.cli("job", job).stderr


def test_sruns_output_is_recorded_and_not_that_of_its_command(cluster, scratch):
    job = output(cluster.run("sh", "-c", f"cd {scratch}; srun --gpuenv=alpha -o%j-%t.log echo -o x 2>err; cat *.log"))
    assert job == "-o x"
    [job] = listed(cluster)
    assert record(cluster, job)["output"] == [f"{scratch}/{job}-*.log", f"{scratch}/err"]


def test_a_compilers_version_comes_from_its_files_and_nothing_is_run(cluster, scratch):
    compiler = write(scratch / "gcc/bin/g++", f"#!/bin/sh\ntouch {scratch}/ran\n", executable=True)
    (scratch / "gcc/libexec/gcc/x86_64-pc-linux-gnu/13.2.0").mkdir(parents=True)
    job = output(cluster.run("srun", "--gpuenv=alpha", *JOB_ID, env={"NVCC_CCBIN": compiler}))
    assert (record(cluster, job)["compiler"]["version"], (scratch / "ran").exists()) == ("13.2.0", False)


def test_hung_software_costs_only_the_versions(cluster, scratch):
    with hung_mount(scratch / "software") as directory:
        job = output(cluster.run("srun", "--gpuenv=alpha", *JOB_ID, env={"PYTHONPATH": directory}, timeout=30))
    assert (record(cluster, job)["profile"], record(cluster, job)["complete"]) == ("alpha", False)


def test_an_array_leaves_a_few_files_and_every_task_keeps_its_own_output_and_end(cluster, scratch, store):
    options = ["--gpuenv=alpha", "--array=0,1,32,64,96%1", "-o", f"{scratch}/%a-of-%j.log"]
    job = cluster.submit("echo $SLURM_JOB_ID $SLURMD_NODENAME; exit $SLURM_ARRAY_TASK_ID", *options)
    cluster.finish(job)
    assert len(list(store.iterdir())) == 3
    for task in (0, 1, 32, 96):
        found = record(cluster, f"{job}_{task}")
        [log] = scratch.glob(f"{task}-of-*.log")
        assert (found["profile"], found["output"]) == ("alpha", [str(log)])
        assert log.read_text().split() == [found["job"], found["nodes"]]


def test_a_record_has_the_worst_status_of_the_jobs_tasks(cluster, store):
    def end_of(*command):
        job = cluster.run("srun", "--gpuenv=alpha", "-N2", "-n4", "sh", "-c", *command).stdout.split()[0]
        stored = json.loads((store / f"{job}@gpuenv.json").read_text())
        assert stored["time"] <= stored["end"]["time"]
        return stored["end"]["exit_code"], stored["end"]["signal"]

    assert end_of("echo $SLURM_JOB_ID") == (0, 0)
    assert end_of("echo $SLURM_JOB_ID; exit $((SLURM_NODEID * 7))") == (7, 0)
    assert end_of("echo $SLURM_JOB_ID; [ $SLURM_PROCID != 0 ] || kill -9 $$") == (0, 9)


def test_a_directory_whose_name_is_not_utf8_is_found_again(cluster, scratch):
    directory = scratch / os.fsdecode(b"caf\xe9 \xee\xbe\x80")
    output(cluster.run("mkdir", directory))
    cluster.run("sh", "-c", 'cd "$0"; srun --gpuenv=alpha python3 -c 1/0 2>log', directory)
    [job] = listed(cluster)
    assert json.loads(cluster.cli("explain", job, "--json").stdout)["blame"] == "program"


@pytest.mark.skipif(os.getuid() != 0, reason="only root can submit a job as root")
def test_root_with_a_users_home_creates_nothing_there(cluster, scratch):
    sudo = cluster.environment | {"XDG_STATE_HOME": ""}
    subprocess.run(["srun", "--gpuenv=alpha", "true"], env=sudo, check=True)
    assert list(scratch.iterdir()) == []


def test_sallocs_first_step_replaces_the_record_of_an_earlier_job_with_its_id(cluster, store):
    earlier = output(cluster.run("salloc", "-Q", "--gpuenv=beta", "srun", *JOB_ID))
    script = f"sed s/{earlier}/$SLURM_JOB_ID/ {store}/{earlier}@gpuenv.json >{store}/$SLURM_JOB_ID@gpuenv.json"
    job = output(cluster.run("salloc", "-Q", "--gpuenv=alpha", "sh", "-c", f"{script}; srun printenv SLURM_JOB_ID"))
    assert record(cluster, job)["profile"] == "alpha"


def test_old_records_go_and_arrays_do_not_push_out_the_other_jobs(cluster, store):
    old_but_running = store / f"{running(cluster, '--gpuenv=alpha')}@gpuenv.json"
    os.utime(old_but_running, (0, 0))
    names = [f"{900000 + n}" for n in range(700)] + [f"{800000 + n // 32}_{n % 32}" for n in range(3200)]
    for age, name in enumerate(names):
        os.utime(write(store / f"{name}@gpuenv.json", ""), (age, age))
    while int(job := output(cluster.run("srun", "--gpuenv=alpha", *JOB_ID))) % 17 != 0:
        pass
    assert old_but_running.exists()
    assert len(set(store.iterdir()) - {old_but_running}) <= 900
    assert {f"{job}@gpuenv.json", "900699@gpuenv.json"} <= {file.name for file in store.iterdir()}
    assert not (store / "900000@gpuenv.json").exists()


def test_a_damaged_or_newer_record_is_named_and_hides_no_other(cluster, store):
    job = output(cluster.run("srun", "--gpuenv=alpha", *JOB_ID))
    write(store / "900001@gpuenv.json", '{"version": 1, "job": "9')
    write(store / "900002@gpuenv.json", '{"version": 2}')
    assert listed(cluster) == [job]
    assert "900001@gpuenv.json: it is damaged" in cluster.cli("job", "900001").stderr
    assert "a newer gpuenv wrote it" in cluster.cli("job", "900002").stderr
    assert cluster.cli("job", "../x").returncode == 2


def assert_runs_quietly(cluster, env=None):
    result = cluster.run("srun", "--gpuenv=alpha", "-n2", *SHOW, env=env, timeout=30)
    assert (result.stdout, result.stderr, result.returncode) == ("alpha\nalpha\n", "", 0)


def test_a_missing_home_is_not_created(cluster, scratch):
    assert_runs_quietly(cluster, {"HOME": scratch / "absent", "XDG_STATE_HOME": ""})
    assert list(scratch.iterdir()) == []


def test_a_full_home_costs_only_the_record(cluster, scratch, store):
    (state := scratch / "state").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4k", "full", state], capture_output=True).returncode != 0:
        pytest.skip("only root can mount a small file system")
    try:
        write(state / "ballast", "x" * 4096)
        assert_runs_quietly(cluster)
        assert list(store.iterdir()) == []
    finally:
        subprocess.run(["umount", "--lazy", state], check=True)


@pytest.mark.parametrize("killable", [True, False])
def test_a_hung_home_costs_only_the_record(cluster, killable):
    # Not in `scratch`: the writer goes on once the mount is gone, and would write there while it is removed.
    with hung_mount(cluster.root / "hung-state", killable) as state:
        assert_runs_quietly(cluster, {"XDG_STATE_HOME": state})


def test_a_job_that_an_array_task_submits_is_no_task_of_that_array(cluster):
    array = cluster.submit("sbatch --parsable --wait --wrap true", "--gpuenv=alpha", "--array=7")
    inner = cluster.finish(array).output.strip()
    assert (record(cluster, inner)["array_job"], record(cluster, f"{array}_7")["job"]) == (None, array)
