"""Whatever goes wrong, the job fails before its command starts and the node stays up (see the `cluster` fixture)."""

import subprocess

import pytest

from test.cli.test_schema import EVERY_KEY, KEYS
from test.support import Like, assert_refused, marked, output
from tools.files import write


@pytest.mark.parametrize("requirement", ["required", "optional"])
def test_a_failed_profile_fails_a_batch_job_however_the_plugin_is_listed(cluster, requirement):
    cluster.plug_in(requirement)
    cluster.configure({"profiles": {"p": {"cuda": "/opt/absent"}}})
    result = cluster.batch("echo started", "--gpuenv=p", "-w", "n2")
    assert result.state == "FAILED"
    assert result.output.splitlines() == [Like('gpuenv: n2: profile "p": ...no CUDA toolkit.../opt/absent...p.cuda')]


@pytest.mark.parametrize(
    "value", ["$(touch {0})", "`touch {0}`\nerror: forged line\x1b[2J", "%n%s", "--help", "x" * 99999]
)
def test_a_forged_option_fails_the_job_and_stays_text(cluster, scratch, value):
    cluster.configure({"profiles": marked("alpha")})
    forged = {"_SLURM_SPANK_OPTION_gpuenv_gpuenv": value.format(scratch / "ran")}
    result = cluster.run("srun", "echo", "started", env=forged)
    assert_refused(result, "no profile")
    assert "\nerror: forged" not in result.stderr
    assert "\x1b" not in result.stderr
    assert len(result.stderr) < 500
    assert cluster.batch("echo started", env=forged).state == "FAILED"
    assert not (scratch / "ran").exists()


def test_a_forged_option_does_not_get_past_the_allow_list(cluster):
    cluster.configure({"profiles": marked("alpha", "beta"), "partitions": [{"match": "gpu", "allow": "alpha"}]})
    for variable in ("_SLURM_SPANK_OPTION_gpuenv_gpuenv", "SLURM_GPUENV"):
        assert_refused(cluster.run("srun", "-p", "gpu", "echo", "started", env={variable: "beta"}), "not allowed")


def test_the_longest_value_that_slurm_takes_arrives_and_one_byte_more_fails_the_job(cluster):
    longest = 131072 - len("BIG=") - 2
    cluster.configure({"profiles": {"p": {"env": {"set": {"BIG": "x" * longest}}}}})
    script = "echo ${#BIG}; srun --overlap --gpuenv=none sh -c 'echo ${#BIG}'"
    assert output(cluster.run("srun", "--gpuenv=p", "sh", "-c", script)).split() == [str(longest), "0"]
    cluster.configure({"profiles": {"p": {"env": {"set": {"BIG": "x" * (longest + 1)}}}}})
    assert_refused(cluster.run("srun", "--gpuenv=p", "echo", "started"), "BIG would be", "too long for Slurm")


@pytest.mark.parametrize("config", ['{"profiles": ', None])
def test_with_an_unreadable_config_only_jobs_that_name_a_profile_fail(cluster, config):
    cluster.configure(config or "")
    if config is None:
        cluster.config.unlink()
    assert_refused(cluster.run("srun", "--gpuenv=p", "echo", "started"), str(cluster.config))
    unnamed = cluster.run("srun", "-N2", "-n4", "echo", "started")
    assert output(unnamed).split() == ["started"] * 4
    for node in ("n1", "n2"):
        assert (
            unnamed.stderr.splitlines().count(Like(f"gpuenv: {node}: warning: no profile...config is broken...")) == 1
        )
    opted_out = cluster.run("srun", "--gpuenv=none", "echo", "started")
    assert (output(opted_out), opted_out.stderr) == ("started", "")


def test_a_config_that_breaks_while_a_job_waits_fails_that_job(cluster):
    cluster.configure({"profiles": marked("alpha")})
    job = cluster.submit("echo started", "--gpuenv=alpha", "--hold")
    cluster.configure("{")
    cluster.admin("scontrol", "release", job)
    result = cluster.finish(job)
    assert result.state == "FAILED"
    assert "the config is broken" in result.output
    assert "started" not in result.output


def test_a_missing_helper_fails_the_job(cluster):
    cluster.configure({"profiles": marked("alpha")})
    aside = cluster.gpuenv.rename(cluster.gpuenv.with_name("aside"))
    try:
        assert_refused(cluster.run("srun", "--gpuenv=auto", "echo", "started"), "could not be started")
    finally:
        aside.rename(cluster.gpuenv)


def test_a_damaged_undo_record_costs_a_notice_and_not_the_job(cluster):
    cluster.configure({"profiles": marked("alpha")})
    result = cluster.run("srun", "--gpuenv=alpha", "printenv", "MARK", env={"GPUENV_UNDO": "1@before=%zz"})
    assert output(result) == "alpha"
    assert "GPUENV_UNDO is damaged" in result.stderr


def test_the_plugin_and_the_command_work_under_a_broken_libstdcxx(cluster, scratch):
    write(scratch / "libstdc++.so.6", "not a library")
    cluster.configure({"profiles": marked("alpha")})
    result = cluster.run("srun", "--gpuenv=alpha", "gpuenv", "status", env={"LD_LIBRARY_PATH": scratch})
    assert "is active and complete" in output(result)


def test_the_plugin_exports_only_what_slurm_looks_for(host):
    plugin = host.prefix / "lib/gpuenv/spank_gpuenv.so"
    symbols = subprocess.run(["nm", "-Dj", "--defined-only", plugin], capture_output=True, text=True).stdout.split()
    assert "plugin_name" in symbols
    assert [name for name in symbols if not name.startswith(("plugin_", "slurm_spank_", "spank_plugin_"))] == []


def test_no_key_of_a_large_config_is_taken_for_a_profile(cluster):
    padding = {f"padding{number}": {"description": "x" * 100} for number in range(1000)}
    cluster.configure(EVERY_KEY | {"profiles": EVERY_KEY["profiles"] | padding})
    assert cluster.run("sbatch", "--test-only", "--gpuenv=p", "--wrap=true").returncode == 0
    for key in KEYS:
        assert f'no profile "{key}"' in cluster.run("sbatch", "--test-only", f"--gpuenv={key}", "--wrap=true").stderr
