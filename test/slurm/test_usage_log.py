"""The log of who uses which profile."""

from test.docs.manual import blocks_in
from test.support import marked, output_of
from tools.cluster import wait_until
from tools.files import ROOT


def test_a_job_leaves_one_log_line_and_a_step_with_another_profile_one_more(cluster):
    cluster.configure({"profiles": marked("alpha", "beta")})
    job = cluster.submit("srun true; srun true; srun --gpuenv=beta true", "--gpuenv=alpha", "-N2", "-p", "gpu")
    assert cluster.finish(job).output == ""

    def lines():
        logs = "".join(log.read_text() for log in sorted((cluster.root / "log").glob("slurmd-*.log")))
        return [line.split("gpuenv: ")[1] for line in logs.splitlines() if f"gpuenv: job={job} " in line]

    wait_until(lambda: len(lines()) >= 2, "the log lines", 10)
    who = f'job={job} uid={cluster.user.pw_uid} user="{cluster.user.pw_name}" partition="gpu"'
    assert lines() == [f"{who} profile=alpha", f"{who} profile=beta"]


def test_the_manuals_recipe_counts_each_users_jobs_with_one_profile(cluster, tmp_path):
    cluster.configure({"profiles": marked("cu118", "cu118-old")})
    # Other tests share the cluster, and their jobs with cu118 are in the same logs.
    sizes = {log: log.stat().st_size for log in (cluster.root / "log").glob("slurmd-*.log")}
    for profile in ("cu118", "cu118-old", "cu118"):
        cluster.run("srun", "-N2", f"--gpuenv={profile}", "true")
    recipe = blocks_in(ROOT / "docs/fleet.md", "sh")[-1]
    (tmp_path / "journal").write_bytes(b"".join(log.read_bytes()[size:] for log, size in sizes.items()))
    logs = f"journalctl() {{ cat {tmp_path}/journal; }}\n"
    assert output_of("bash", "-c", logs + recipe).split() == ["2", cluster.user.pw_name]
