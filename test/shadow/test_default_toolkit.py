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
    program, needs = linked_program(scratch, binds_at_start=True)
    script = write(scratch / "script", f"#! {program} -x\n", True)
    assert_kept(output(under_default(old_toolkit, "env", script, "a b", LD_LIBRARY_PATH="/jobs")), needs, scratch)
    assert "undefined symbol: cublasLtNew" in host.cli("run", "p", program).stderr


def test_so_does_a_program_whose_start_nothing_saw(scratch, under_default, old_toolkit):
    program, needs = linked_program(scratch, binds_at_start=False)
    command = [*in_python("os.execve(os.open(words[0], os.O_RDONLY), words, os.environ)"), program, "a b"]
    assert_kept(output(under_default(old_toolkit, *command, LD_LIBRARY_PATH="/jobs")), needs, scratch)


def in_python(call):
    return ["/usr/bin/python3", "-c", f"import os, subprocess, sys; words = sys.argv[1:]; {call}"]


def in_c(call):
    start = "import ctypes; libc = ctypes.CDLL(None); environ = ctypes.c_void_p.in_dll(libc, 'environ')"
    return in_python(f"{start}; libc.{call}")


@pytest.mark.parametrize(
    ("starter", "name"),
    [
        (["bash", "-c", '"$@"; :', "bash"], "program"),
        (["dash", "-c", 'LD_PRELOAD=libm.so.6 "$@"; :', "dash"], "program"),
        (["env"], "program"),
        (["env"], "./shortcut"),
        (["env", "PATH=/usr/bin:"], "shortcut"),
        (in_c("execl(*map(os.fsencode, [words[0], *words]), None)"), "./shortcut"),
        (in_c("execlp(*map(os.fsencode, [words[0], *words]), None)"), "program"),
        (in_c("execle(*map(os.fsencode, [words[0], *words]), None, environ)"), "./shortcut"),
        (in_python("subprocess.run(words)"), "program"),
        (in_python("os.posix_spawn(words[0], words, os.environ); os.wait()"), "./shortcut"),
        (in_python("os.posix_spawnp(words[0], words, os.environ); os.wait()"), "program"),
    ],
)
def test_a_program_that_binds_its_symbols_as_it_starts_keeps_them_too(
    scratch, under_default, old_toolkit, starter, name
):
    program, needs = linked_program(scratch, binds_at_start=True)
    (scratch / "shortcut").symlink_to(program)
    command = ["sh", "-c", f'cd {scratch}; PATH=$PATH:{program.parent} exec "$@"', "sh", *starter, name, "a b"]
    assert_kept(output(under_default(old_toolkit, *command, LD_LIBRARY_PATH="/jobs")), needs, scratch)


def test_doctor_and_ldd_know_that_it_does(host, scratch, under_default, old_toolkit):
    program, (own, _) = linked_program(scratch, binds_at_start=True)
    assert f"=> {own} " in output(under_default(old_toolkit, "ldd", program))
    findings = json.loads(output(under_default(old_toolkit, "gpuenv", "doctor", "--json", program)))["findings"]
    assert {finding["id"] for finding in findings} == {"skipped"}
    assert "cublasLtNew" in host.cli("doctor", "--profile", "p", program).stdout


def test_a_file_that_cannot_be_run_is_not_given_to_a_shell(scratch, under_default, old_toolkit):
    text = write(scratch / "text", "true\n", True)
    result = under_default(old_toolkit, *in_python("os.posix_spawn(words[0], words, os.environ)"), text)
    assert "Exec format error" in result.stderr


@pytest.mark.parametrize("library", ["-Lapp -lsolver", "app/libsolver.so"])
def test_the_linker_finds_what_a_library_was_linked_with(scratch, under_default, old_toolkit, library):
    linked_program(scratch, binds_at_start=False)
    result = under_default(old_toolkit, "sh", "-c", f"cd {scratch}; cc program.c {library} -o again")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("language", ["c", "c++"])
def test_the_headers_that_a_build_names_come_before_the_defaults(host, scratch, under_default, old_toolkit, language):
    for owner in ("site", "own"):
        write(scratch / owner / "nccl.h", f"{owner}\n")
    write(scratch / "jobs/other.h", "jobs\n")
    old_toolkit["env"]["prepend"]["CPATH"] = scratch / "site"
    compile = f"cc -E -P -x {language} -include nccl.h -include other.h /dev/null"
    script = f"{compile}; {compile} -isystem {scratch}/own; CPATH=$CPATH:{scratch}/own {compile}"
    printed = output(under_default(old_toolkit, "sh", "-ec", script, CPATH=scratch / "jobs"))
    assert printed.split() == ["site", "jobs", "own", "jobs", "own", "jobs"]
    assert output(host.cli("run", "p", "sh", "-ec", script, env={"CPATH": scratch / "jobs"})).split()[2] == "site"


def test_doctor_does_not_call_a_damaged_program_a_script(host, scratch, old_toolkit):
    program, _ = linked_program(scratch, binds_at_start=False)
    program.write_bytes(program.read_bytes()[:3000])
    assert "is damaged" in host.cli("doctor", program).stdout
