"""The log of who uses which profile."""

import select
import socket

from test.docs.manual import blocks_in
from test.support import marked, output, output_of
from tools.cluster import wait_until
from tools.files import ROOT, write


def test_a_job_leaves_one_log_line_and_a_step_with_another_profile_one_more(cluster):
    cluster.configure({"profiles": marked("alpha", "beta")})
    job = cluster.submit("srun true; srun true; srun --gpuenv=beta true", "--gpuenv=alpha", "-N2", "-p", "gpu")
    assert cluster.finish(job).output == ""

    def lines():
        logs = "".join(log.read_text() for log in sorted((cluster.root / "log").glob("slurmd-*.log")))
        return [line.split("gpuenv: ")[1] for line in logs.splitlines() if f"gpuenv: job={job} " in line]

    wait_until(lambda: len(lines()) >= 2, "the log lines")
    who = f'job={job} uid={cluster.user.pw_uid} user="{cluster.user.pw_name}" partition="gpu"'
    assert lines() == [f"{who} profile=alpha", f"{who} profile=beta"]


def counted_by_the_manual(journal):
    """The manual's recipe asks about cu118."""
    recipe = blocks_in(ROOT / "docs/fleet.md", "sh")[-1]
    return output_of("bash", "-c", "journalctl() { cat; }\n" + recipe, input=journal).split()


def test_the_manuals_recipe_counts_each_users_jobs_that_have_or_extend_one_profile(cluster, scratch):
    profiles = marked("cu118-old") | {"cu118": {"aliases": "old"}, "other": {"extends": "cu118-old"}}
    cluster.configure({"profiles": profiles | {"torch": {"extends": "old"}, "vision": {"extends": "torch"}}})
    project = write(scratch / "my project/env.json", '{"extends": "vision"}')
    # Other tests share the cluster, and their jobs with cu118 are in the same logs.
    sizes = {log: log.stat().st_size for log in (cluster.root / "log").glob("slurmd-*.log")}
    for profile in ("cu118", "cu118-old", "other", "torch", project):
        output(cluster.run("srun", "-N2", f"--gpuenv={profile}", "true"))
    output(cluster.run("salloc", "--gpuenv=vision", "sh", "-c", "srun true; srun --gpuenv=cu118 true"))
    journal = b"".join(log.read_bytes()[size:] for log, size in sizes.items()).decode()
    assert counted_by_the_manual(journal) == ["4", cluster.user.pw_name]


def test_the_recipe_counts_a_job_that_takes_the_profile_by_itself(host, scratch, with_directories):
    host.configure({"profiles": {"cu118": {}, "torch": {"extends": "cu118"}}})
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind(str(scratch / "log"))
        (scratch / "log").chmod(0o666)
        command = [*with_directories({"/dev": scratch}), host.gpuenv, "--config", host.config]
        output(host.run(*command, "run", "torch", "true"))
        output(host.run(*command, "run", "torch", "true", env={"SLURM_JOB_ID": 7}))
        output(host.run(*command, "env", "cu118", env={"SLURM_JOB_ID": 8}))
        lines = []
        while select.select([syslog], [], [], 0)[0]:
            lines.append(syslog.recv(4096).decode())
    assert (len(lines), counted_by_the_manual("\n".join(lines))) == (2, ["2", host.user.pw_name])
