"""A default's toolkit on LD_LIBRARY_PATH displaces none of the job's own libraries."""

import json

import pytest

from test.linked_program import linked_program, old_toolkit_profile
from test.support import mapped, output
from tools.files import write


@pytest.fixture
def old_toolkit(scratch):
    return old_toolkit_profile(scratch)


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_wheels_stay_whole_after_the_script_overwrites_ld_preload(env, under_default, old_toolkit, shell):
    env.add_torch()
    code = "import os, torch; print(os.environ['LD_PRELOAD'].split(':')[:-1])"
    ways = ["LD_PRELOAD=libm.so.6", "env LD_PRELOAD=libm.so.6", "export LD_PRELOAD=libm.so.6;", "unset LD_PRELOAD;"]
    script = "".join(f'{way} "$@"\n' for way in ways)
    result = under_default(old_toolkit, shell, "-ec", script, shell, env.python, "-c", code)
    assert (output(result).splitlines(), result.stderr) == (["['libm.so.6']"] * 3 + ["[]"], "")


def test_ld_preload_stays_as_the_script_wrote_it_where_no_default_needs_the_library(host, under_default, old_toolkit):
    show = "LD_PRELOAD=libm.so.6 printenv LD_PRELOAD"
    assert output(under_default(old_toolkit, "sh", "-c", f"GPUENV_SHADOW=off {show}")) == "libm.so.6"
    assert output(under_default(old_toolkit, "gpuenv", "run", "none", "sh", "-c", show)) == "libm.so.6"
    assert output(host.cli("run", "p", "sh", "-c", show)) == "libm.so.6"


def assert_kept(text, needs, scratch):
    assert mapped(text, "libcublasLt") + mapped(text, "libnvJitLink") == needs
    assert (text.splitlines()[0], text.splitlines()[-1]) == (f"a b {scratch}/cuda/lib64:/jobs", "0")


def test_a_scripts_interpreter_keeps_the_libraries_that_it_was_linked_with(host, scratch, under_default, old_toolkit):
    program, needs = linked_program(scratch, binds_at_start=False)
    script = write(scratch / "script", f"#!{program}\n", True)
    assert_kept(output(under_default(old_toolkit, script, "a b", LD_LIBRARY_PATH="/jobs")), needs, scratch)
    assert "undefined symbol: cublasLtNew" in host.cli("run", "p", program).stderr


def in_python(call):
    return ["/usr/bin/python3", "-c", f"import os, subprocess, sys; words = sys.argv[1:]; {call}"]


@pytest.mark.parametrize(
    ("starter", "name"),
    [
        (["bash", "-c", '"$@"; :', "bash"], "program"),
        (["dash", "-c", 'LD_PRELOAD=libm.so.6 "$@"; :', "dash"], "program"),
        (["env"], "program"),
        (["env"], "./link"),
        (in_python("subprocess.run(words)"), "program"),
        (in_python("os.posix_spawn(words[0], words, os.environ); os.wait()"), "./link"),
        (in_python("os.posix_spawnp(words[0], words, os.environ); os.wait()"), "program"),
    ],
)
def test_a_program_that_binds_its_symbols_as_it_starts_keeps_them_too(
    scratch, under_default, old_toolkit, starter, name
):
    program, needs = linked_program(scratch, binds_at_start=True)
    (scratch / "link").symlink_to(program)
    command = ["sh", "-c", f'cd {scratch}; PATH=$PATH:{program.parent} exec "$@"', "sh", *starter, name, "a b"]
    assert_kept(output(under_default(old_toolkit, *command, LD_LIBRARY_PATH="/jobs")), needs, scratch)


def test_doctor_knows_that_it_does(host, scratch, under_default, old_toolkit):
    program, _ = linked_program(scratch, binds_at_start=True)
    findings = json.loads(output(under_default(old_toolkit, "gpuenv", "doctor", "--json", program)))["findings"]
    assert {finding["id"] for finding in findings} == {"skipped"}
    assert "cublasLtNew" in host.cli("doctor", "--profile", "p", program).stdout


def test_a_file_that_cannot_be_run_is_not_given_to_a_shell(scratch, under_default, old_toolkit):
    text = write(scratch / "text", "true\n", True)
    result = under_default(old_toolkit, *in_python("os.posix_spawn(words[0], words, os.environ)"), text)
    assert "Exec format error" in result.stderr
