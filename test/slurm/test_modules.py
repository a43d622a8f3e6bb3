"""Modules, through the real Lmod and the real Environment Modules."""

import os

import pytest

from test.support import assert_refused, environment, modulefile, output, processes_mentioning
from tools.cluster import wait_until
from tools.files import write
from tools.stand_ins import venv


@pytest.fixture
def use_modules(cluster, scratch, module_init):
    def configure(*load, env=None, **settings):
        modules = {"init": module_init, "use": [scratch], "load": load, **settings}
        cluster.configure({"profiles": {"p": {"modules": modules, "env": env or {}}}})

    return configure


def test_modules_load_without_a_module_function_and_leave_one_that_works(cluster, scratch, use_modules):
    modulefile(scratch, "tool/1.0", "setenv TOOL {two words}", "prepend-path PATH /opt/tool")
    use_modules("tool")
    script = 'echo "$TOOL|$LOADEDMODULES|$PATH"; module unload tool; echo "${TOOL-gone}|$PATH"'
    result = cluster.run("srun", "--gpuenv=p", "bash", "-c", script)
    path = output(result).split("|")[-1]
    assert output(result).splitlines() == [f"two words|tool/1.0|/opt/tool:{path}", f"gone|{path}"]
    assert path.endswith(cluster.environment["PATH"])
    assert output(cluster.run("srun", "--gpuenv=p", "--export=NONE", "/usr/bin/printenv", "TOOL")) == "two words"


def test_a_modulefile_runs_wholly_as_the_user_once_on_each_node(cluster, scratch, use_modules):
    record = f"exec grep -E {{^(Uid|Gid|Groups|CapEff|SigBlk):}} /proc/self/status >> {scratch}/$env(SLURMD_NODENAME)"
    modulefile(scratch, "who", f"if [module-info mode load] {{ {record} }}")
    use_modules("who")
    output(cluster.run("srun", "--gpuenv=p", "-N2", "-n32", "true"))
    own = output(cluster.run("grep", "-E", "^(Uid|Gid|Groups|CapEff|SigBlk):", "/proc/self/status"))
    assert f"Uid:\t{cluster.user.pw_uid}\t{cluster.user.pw_uid}\t{cluster.user.pw_uid}" in own
    assert cluster.user.pw_uid != 0
    if os.getuid() == 0:
        assert (scratch / "n1").read_text().strip() == own
    assert (scratch / "n1").read_text().count(f"Uid:\t{cluster.user.pw_uid}\t") == 1
    assert (scratch / "n2").read_text() == (scratch / "n1").read_text()


def test_a_missing_module_fails_the_job_and_leaves_the_node_idle(cluster, scratch, use_modules):
    modulefile(scratch, "present", "setenv A 1")
    use_modules("present", "absent/9")
    result = cluster.run("srun", "--gpuenv=p", "-n8", "-N1", "--kill-on-bad-exit", "echo", "started")
    assert_refused(result, "`module load present absent/9` failed")
    assert result.stderr.count("gpuenv:") == 1
    batch = cluster.batch("echo started", "--gpuenv=p")
    assert batch.state == "FAILED"
    assert "absent/9" in batch.output
    assert "started" not in batch.output


@pytest.mark.parametrize("line", ["error {no licence}", "break", "exit 1"])
def test_a_modulefile_that_fails_or_declines_fails_the_job(cluster, scratch, use_modules, line):
    modulefile(scratch, "bad", "setenv A 1", line)
    use_modules("bad")
    assert_refused(cluster.run("srun", "--gpuenv=p", "echo", "started"), "`module load bad` failed")


def test_a_hanging_module_fails_the_job_at_the_deadline_and_is_killed(cluster, scratch, use_modules):
    hang = write(scratch / "hang", "#!/bin/sh\ntrap '' TERM\nwhile :; do sleep 1; done\n", True)
    modulefile(scratch, "slow", f"exec {hang}")
    use_modules("slow", timeout_s=1)
    assert_refused(cluster.run("srun", "--gpuenv=p", "echo", "started"), "`module load slow` timed out", "after 1 s")
    wait_until(lambda: not processes_mentioning(str(hang)), "the killed script to go")


def test_purge_removes_the_users_modules_and_tolerates_a_sticky_one(cluster, scratch, use_modules, module_init):
    modulefile(scratch, "mine", "setenv MINE 1")
    modulefile(scratch, "wanted", "setenv WANTED 1")
    if "lmod" in str(module_init):
        write(scratch / "stuck.lua", 'add_property("lmod", "sticky")\n')
    else:
        modulefile(scratch, "stuck")
        modulefile(scratch, ".modulerc", "module-tag sticky stuck")
    use_modules("wanted", purge=True)
    script = f". {module_init}; module use {scratch}; module load mine stuck; srun --gpuenv=p env -0"
    job = environment(cluster.run("bash", "-c", script))
    assert job["LOADEDMODULES"] == "stuck:wanted"
    assert "MINE" not in job


def test_modulefiles_see_set_values_and_set_has_the_last_word(cluster, scratch, use_modules):
    modulefile(scratch, "reader", "setenv SEEN $env(CC_CLUSTER)", "setenv CC_CLUSTER other")
    use_modules("reader", env={"set": {"CC_CLUSTER": "cedar"}})
    job = environment(cluster.run("srun", "--gpuenv=p", "env", "-0"))
    assert (job["SEEN"], job["CC_CLUSTER"]) == ("cedar", "cedar")


def test_a_toolkit_from_a_module_gets_the_same_variables_and_no_harmful_directory(cluster, scratch, use_modules, cu124):
    stubs = f"{cu124}/targets/x86_64-linux/lib/stubs"
    modulefile(scratch, "sdk", f"prepend-path PATH {cu124}/bin", f"setenv LD_LIBRARY_PATH {stubs}:/usr/lib:/opt/x:")
    use_modules("sdk")
    job = environment(cluster.run("srun", "--gpuenv=p", "env", "-0", env={"CUDA_HOME": "/stale"}))
    assert (job["CUDA_HOME"], job["CUDA_PATH"], job["CUDACXX"]) == (str(cu124), str(cu124), f"{cu124}/bin/nvcc")
    assert job["LD_LIBRARY_PATH"] == f"{stubs.removesuffix('/stubs')}:/opt/x"


def test_a_python_module_does_not_replace_the_active_venv(cluster, scratch, use_modules):
    write(scratch / "site/bin/python", "#!/bin/sh\necho the module\n", True)
    modulefile(scratch, "python", f"prepend-path PATH {scratch}/site/bin", f"setenv PYTHONHOME {scratch}/site")
    use_modules("python")
    script = f". {venv(scratch / 'venv')}/bin/activate; srun --gpuenv=p python -c 'import sys; print(sys.prefix)'"
    assert output(cluster.run("bash", "-c", script)) == f"{scratch}/venv"
    assert output(cluster.run("srun", "--gpuenv=p", "python")) == "the module"


def test_the_users_shell_settings_and_odd_values_do_not_disturb_a_load(cluster, scratch, use_modules):
    modulefile(scratch, "tool", "setenv TOOL 1")
    use_modules("tool")
    own = {
        "BASH_ENV": str(write(scratch / "rc", "exit 7\n")),
        "SHELLOPTS": "errexit:nounset:xtrace",
        "ODD": "two\nlines $(touch pwned) \udcff",
        "PS1": "prompt> ",
    }
    job = environment(cluster.run("srun", "--gpuenv=p", "env", "-0", env=own))
    assert {name: job[name] for name in [*own, "TOOL"]} == own | {"TOOL": "1"}


def test_a_module_name_from_the_users_environment_stays_text(cluster, scratch, use_modules):
    use_modules("tool/${VERSION}")
    result = cluster.run("srun", "--gpuenv=p", "echo", "started", env={"VERSION": f"1;touch {scratch}/ran"})
    assert_refused(result, "module load")
    assert not (scratch / "ran").exists()


def test_a_module_that_is_not_found_without_a_modulepath_points_to_modules_use(cluster, module_init):
    cluster.configure({"profiles": {"p": {"modules": {"init": module_init, "load": "absent"}}}})
    assert_refused(cluster.run("srun", "--gpuenv=p", "echo", "started"), "the admin may need to set modules.use")
