"""The record of each job that has a profile, `gpuenv job`, and joining a job from outside."""

import json
import os
import re
import subprocess

import pytest

from test.hung_mount import hung_mount
from test.support import SHOW, marked, modulefile, output
from tools import deps
from tools.cluster import wait_until
from tools.files import write
from tools.tiny_env import TinyEnv

JOB_ID = ["printenv", "SLURM_JOB_ID"]


@pytest.fixture(autouse=True)
def store(cluster, scratch, monkeypatch):
    """Each test has records of its own."""
    cluster.configure({"profiles": marked("alpha", "beta"), "partitions": [{"match": "gpu", "default": "alpha"}]})
    monkeypatch.setitem(cluster.environment, "HOME", str(scratch))
    monkeypatch.setitem(cluster.environment, "XDG_STATE_HOME", str(scratch / "state"))
    return scratch / "state/gpuenv/jobs"


def record(cluster, job):
    return json.loads(output(cluster.cli("job", job, "--json")))


def listed(cluster):
    return [job["job"] for job in json.loads(output(cluster.cli("job", "--all", "--json")))["jobs"]]


def test_it_holds_the_stack_and_the_output_but_no_secret(cluster, scratch, store, cu124):
    TinyEnv(scratch / "venv").add_torch("2.4.1", "12.1")
    modulefile(scratch / "modules", "hdf5/1.14", "setenv HDF5 here")
    profile = {"cuda": cu124, "host_compiler": deps.HOST_COMPILER, "nccl": deps.site_nccl(), "python": scratch / "venv"}
    profile["modules"] = {"init": deps.module_init("lmod"), "use": scratch / "modules", "load": "hdf5"}
    profile["env"] = {"set": {"KEY": "${HF_TOKEN}", "WANDB_API_KEY": "hunter2", "db_password": "hunter2"}}
    cluster.configure({"profiles": {"p": profile}})
    secrets = dict.fromkeys(["HF_TOKEN", "NCCL_TOKEN", "CUDA_API_KEY", "SLURM_JWT_COPY"], "hunter2")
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


def test_secrets_are_known_by_their_names_and_inside_values(cluster, scratch, store):
    secrets = dict.fromkeys(["DB_PASS", "GH_PAT", "MYSQL_PWD", "PGPASS", "AUTH_HEADER", "S3_ACCESSKEY"], "hunter2") | {
        "REDIS_PW": "hunt",
        "DB_URL": "postgres://u:hunter2@host/db",
        "ODD_URL": "postgres://u:a/hunter2@host/db",
        "INDEXES": "https://a/simple,https://hunter2@b/simple",
        "HOOK": "https://host/in?user=u&token=hunter2",
        "CONNECTION": "Server=db;Password=hunter2",
        "XLA_FLAGS": "--xla_dump_to=ftp://u:hunter2@host",
    }
    harmless = {
        "TOKENIZERS_PARALLELISM": "false",
        "MAX_TOKENS": "4096",
        "UCX_IB_PKEY": "0x8001",
        "DATA_PATH": "/data/set",
        "PROXY_BYPASS": "localhost",
        "SOURCE": "https://host/repo@main",
        "OTHER_URL": "postgres://u:${HOME}@host/db",
    }
    project = write(scratch / "env.json", json.dumps({"env": {"set": secrets | harmless}}))
    job = output(cluster.run("srun", f"--gpuenv={project}", *JOB_ID))
    [file] = store.iterdir()
    assert "hunt" not in file.read_text()
    shown = {setting["key"]: setting["value"] for setting in record(cluster, job)["settings"]}
    assert shown == harmless | dict.fromkeys(secrets, "(not recorded)")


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


def test_an_array_leaves_a_few_files_and_every_task_can_be_looked_up(cluster, store):
    job = cluster.submit("true", "--gpuenv=alpha", "--array=0,1,32,64,96%1")
    cluster.finish(job)
    assert len(list(store.glob("*.json"))) == 2
    assert record(cluster, f"{job}_1")["nodes"] in cluster.nodes
    replaced = record(cluster, f"{job}_32")
    assert (replaced["profile"], replaced["nodes"]) == ("alpha", None)
    assert replaced["output"] == [f"{cluster.home}/slurm-{job}_32.out"]


def test_old_records_go_and_arrays_do_not_push_out_the_other_jobs(cluster, store):
    record(cluster, output(cluster.run("srun", "--gpuenv=alpha", *JOB_ID)))
    names = [f"{900000 + n}" for n in range(700)] + [f"{800000 + n // 32}_{n % 32}" for n in range(3200)]
    for age, name in enumerate(names):
        os.utime(write(store / f"{name}@gpuenv.json", ""), (age, age))
    while int(job := output(cluster.run("srun", "--gpuenv=alpha", *JOB_ID))) % 17 != 0:
        pass
    assert len(list(store.iterdir())) <= 900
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
def test_a_hung_home_costs_only_the_record(cluster, scratch, killable):
    with hung_mount(scratch / "state", killable):
        assert_runs_quietly(cluster)


def running(cluster, *options):
    job = cluster.submit("sleep infinity", *options)
    wait_until(lambda: cluster.cli("job", job).returncode == 0, f"the record of job {job}")
    return job


def test_a_step_that_joins_a_job_gets_that_jobs_profile_as_it_was(cluster, scratch):
    file = write(scratch / "env.json", '{"extends": "alpha", "env": {"set": {"MARK": "project"}}}')
    named, own, default = (
        running(cluster, "-p", "gpu", *more) for more in [["--gpuenv=beta"], [f"--gpuenv={file}"], []]
    )
    file.unlink()
    cluster.configure({"profiles": marked("gamma"), "partitions": [{"match": "gpu", "default": "gamma"}]})

    def joined(*options, env=None):
        return output(cluster.run("srun", "--overlap", *options, *SHOW, env=env))

    assert joined(f"--jobid={named}") == joined(env={"SLURM_JOB_ID": named}) == "beta"
    assert (joined("--jobid", own), joined(f"--jobid={default}")) == ("project", "alpha")
    assert joined(f"--jobid={named}", "--gpuenv=gamma") == "gamma"
    assert joined(f"--jobid={named}", env={"GPUENV": "gamma"}) == "beta"
    assert joined("--gpuenv=gamma", "srun", "--overlap", f"--jobid={named}") == "beta"
    assert output(cluster.run("srun", *SHOW, f"--jobid={named}")) == "none"
    assert record(cluster, named)["profile"] == "beta"


def test_a_job_that_an_array_task_submits_is_no_task_of_that_array(cluster):
    array = cluster.submit("sbatch --parsable --wait --wrap true", "--gpuenv=alpha", "--array=7")
    inner = cluster.finish(array).output.strip()
    assert (record(cluster, inner)["array_job"], record(cluster, f"{array}_7")["job"]) == (None, array)
