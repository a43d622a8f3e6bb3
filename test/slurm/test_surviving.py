"""A profile outlasts what a job's script does to it."""

import json

import pytest

from test.support import Like, modulefile, output
from tools import deps
from tools.files import write
from tools.stand_ins import conda_env


@pytest.fixture
def hooked(cluster):
    """The hook runs at the end of a login, as it does from /etc/profile.d."""
    profile = write(cluster.home / ".bash_profile", f". {cluster.prefix}/share/gpuenv/profile.d/zz-gpuenv.sh\n")
    yield cluster
    profile.unlink()


def test_a_login_script_ends_up_with_the_profiles_nvcc_only_through_the_hook(hooked, cu124):
    hooked.configure({"profiles": {"p": {"cuda": cu124, "host_compiler": deps.HOST_COMPILER}}})
    assert hooked.batch("#!/bin/bash -l\ncommand -v nvcc", "--gpuenv=p").output == f"{cu124}/bin/nvcc\n"
    assert str(cu124) not in hooked.run("srun", "--gpuenv=p", "bash", "-c", ". /etc/profile; command -v nvcc").stdout


def test_the_hook_does_nothing_outside_a_profile(host):
    script = f'set -eu; before=$(env); . {host.prefix}/share/gpuenv/profile.d/zz-gpuenv.sh; test "$before" = "$(env)"'
    result = host.run("sh", "-c", script)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_module_purge_is_named_and_repaired_and_the_module_system_stays_correct(cluster, scratch, module_init, cu124):
    modulefile(scratch, "cuda/12.4", f"prepend-path PATH {cu124}/bin", "setenv FROM_MODULE 1")
    modulefile(scratch, "own", "setenv OWN 1")
    cluster.configure(
        {
            "profiles": {
                "p": {
                    "host_compiler": deps.HOST_COMPILER,
                    "modules": {"init": module_init, "use": scratch, "load": "cuda"},
                }
            }
        }
    )
    script = """gpuenv status >/dev/null; echo $?
        module purge; module load own; gpuenv status --json >drift.json; echo $?
        eval "$(gpuenv env)"; gpuenv status >/dev/null; echo $? $(command -v nvcc) $LOADEDMODULES
        echo "again:$(gpuenv env)"
        module unload cuda; echo ${FROM_MODULE-unloaded} $LOADEDMODULES"""
    lines = cluster.batch(script, "--gpuenv=p").output.splitlines()
    assert lines.pop(1) == Like('gpuenv: `module purge`..."p" (cuda/12.4)...')
    assert lines == ["0", "1", f"0 {cu124}/bin/nvcc own:cuda/12.4", "again:", "unloaded own"]
    subjects = {item["subject"] for item in json.loads((cluster.home / "drift.json").read_text())["drift"]}
    assert {"nvcc", "cuda/12.4"} <= subjects


def test_conda_activate_is_named_and_repaired_and_its_python_stays(cluster, scratch, cu124):
    prefix = conda_env(scratch / "env")
    write(prefix / "bin/nvcc", "#!/bin/sh\n", True)
    cluster.configure({"profiles": {"p": {"cuda": cu124, "host_compiler": "/usr/bin/g++"}}})
    script = f"""export CONDA_PREFIX={prefix} PATH={prefix}/bin:$PATH CC={prefix}/bin/cc
        gpuenv status; echo "status $?"; eval "$(gpuenv env)"; gpuenv status; command -v nvcc python; echo $CC"""
    text = output(cluster.run("srun", "--gpuenv=p", "bash", "-c", script))
    assert f"nvcc is {prefix}/bin/nvcc, not {cu124}/bin/nvcc" in text
    programs = [f"{cu124}/bin/nvcc", f"{prefix}/bin/python", "/usr/bin/gcc"]
    assert text.splitlines()[-5:] == ["status 1", Like('..."p"... complete.'), *programs]
