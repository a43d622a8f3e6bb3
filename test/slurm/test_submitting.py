"""Refusals at submission: scrontab, and the optional cli_filter."""

import shutil

import pytest

from test.cli.test_completion import completions
from test.support import SHOW, assert_refused, marked, output
from tools import deps
from tools.cluster import running_cluster, slurm_release
from tools.files import write


@pytest.fixture(scope="module")
def site():
    with running_cluster(["gpu", "other", "closed State=DOWN"], settings="CliFilterPlugins=lua\n") as cluster:
        shutil.copy(cluster.prefix / "share/gpuenv/cli_filter.lua", cluster.root)
        rules = [{"match": ["plain", "gpu", "closed"], "allow": "alpha"}]
        cluster.configure({"profiles": marked("alpha", "beta"), "partitions": rules})
        yield cluster


def jobs(site):
    return set(site.admin("squeue", "-ht", "all", "-o", "%A").split())


@pytest.mark.parametrize(
    ("command", "variables"),
    [
        ("sbatch --gpuenv=beta -p closed --wrap 'echo started'", {}),
        ("sbatch --gpuenv=beta --wrap 'echo started'", {}),
        (r"printf '#!/bin/sh\n#SBATCH -p closed\n#SBATCH --gpuenv=BETA\n' | sbatch", {}),
        ("sbatch --wrap 'echo started'", {"GPUENV": "beta", "SBATCH_PARTITION": "closed", "GPUENV_CONFIG": "/absent"}),
        ("srun --gpuenv=beta -p closed,gpu echo started", {}),
        ("salloc --gpuenv=beta -p closed echo started", {}),
    ],
)
def test_a_forbidden_profile_is_refused_before_it_is_queued(site, command, variables):
    before = jobs(site)
    result = site.run("sh", "-c", command, env=variables, timeout=30)
    assert_refused(result, 'profile "beta" is not allowed in partition', "choose one of: alpha, none")
    assert jobs(site) <= before


def test_every_other_job_is_let_through(site):
    for options, mark in [("--gpuenv=alpha", "alpha"), ("--gpuenv=none", "none"), ("-n1", "none")]:
        result = site.run("srun", "-p", "gpu", options, *SHOW)
        assert (output(result), result.stderr) == (mark, "")
    # The step names no partition, and is not in the default one.
    assert site.batch("srun --gpuenv=beta printenv MARK", "-p", "other").output == "beta\n"
    without_command = site.run("srun", "--gpuenv=alpha", *SHOW, env={"PATH": "/usr/bin"})
    assert (output(without_command), without_command.stderr) == ("alpha", "")


def test_a_list_of_partitions_is_cut_to_those_that_allow_the_profile(site):
    result = site.run("srun", "--gpuenv=beta", "-p", "gpu,other", "printenv", "SLURM_JOB_PARTITION", "MARK")
    assert output(result).split() == ["other", "beta"]
    assert "the job is submitted only to other" in result.stderr


def test_the_name_and_the_partition_stay_text(site):
    odd = "'; touch ran; echo '$(touch ran)"
    for options in ([f"--gpuenv={odd}"], ["--gpuenv=beta", "-p", odd]):
        assert site.run("srun", *options, "true").returncode != 0
    assert not (site.home / "ran").exists()


def test_scrontab_refuses_the_option_that_it_would_drop():
    scrontab = (
        deps.dependency("slurm-22.05") / "bin/scrontab" if slurm_release() == (22, 5) else shutil.which("scrontab")
    )
    if scrontab is None:
        pytest.skip("this Slurm was packaged without scrontab")
    with running_cluster(settings="ScronParameters=enable\n") as site:
        refused, other = (
            site.run(scrontab, write(site.root / "table", f"#SCRON {option}\n0 0 1 1 * true\n"))
            for option in ("--gpuenv=alpha", "--time=1")
        )
    assert_refused(refused, "scrontab cannot pass --gpuenv to a job", "gpuenv run NAME")
    assert "select/" not in refused.stderr  # conda-forge's scrontab gets no further than that plugin with any entry.
    assert "--gpuenv" not in other.stderr


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_partition_is_completed(cluster, scratch, shell):
    assert completions(cluster, shell, scratch, "list", "--partition", "gp") == {"gpu"}


@pytest.mark.parametrize("command", ["srun", "sbatch", "salloc"])
def test_slurms_help_names_the_special_values(cluster, command):
    about = output(cluster.run(command, "--help")).split("--gpuenv=NAME")[1]
    assert all(f'"{value}"' in about for value in ("auto", "list", "none"))
