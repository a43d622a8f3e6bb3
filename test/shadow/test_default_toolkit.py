"""A default's toolkit on LD_LIBRARY_PATH displaces none of the job's own libraries."""

import subprocess

import pytest

from test.support import mapped, output
from tools.files import write
from tools.tiny_libraries import library, toolkit


@pytest.fixture
def old_toolkit(scratch):
    return {"env": {"prepend": {"LD_LIBRARY_PATH": toolkit(scratch / "cuda", "12.2") / "lib64"}}}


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


PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
void solve(void);
int main(int count, char** words) {
    solve();
    printf("%s %s\\n", words[count - 1], getenv("LD_LIBRARY_PATH"));
    fflush(stdout);
    return system("set -f; grep -o /.* /proc/$PPID/maps | sort -u; env | grep -c USUAL; true");
}
"""


def test_a_program_keeps_the_libraries_that_it_was_linked_with(host, scratch, under_default, old_toolkit):
    """It finds a newer cublasLt through the RUNPATH of one of its libraries. Only the default has nvJitLink."""
    site = scratch / "cuda/lib64"
    own = library(scratch / "app/cuda/libcublasLt.so.12", ["cublasLtNew"])
    source = "void cublasLtNew(void); void solve(void) { cublasLtNew(); }"
    needs = [own, site / "libnvJitLink.so.12"]
    solver = library(scratch / "app/libsolver.so", source=source, needs=needs, runpath="$ORIGIN/cuda")
    program = scratch / "app/program"
    link = [solver, f"-Wl,--enable-new-dtags,-rpath,$ORIGIN,-rpath-link,{own.parent}:{site}"]
    subprocess.run(["cc", write(scratch / "program.c", PROGRAM), *link, "-o", program], check=True)
    script = write(scratch / "script", f"#!{program}\n", True)
    for start in (program, script):
        text = output(under_default(old_toolkit, start, "a b", LD_LIBRARY_PATH="/jobs"))
        assert mapped(text, "libcublasLt") + mapped(text, "libnvJitLink") == needs
        assert (text.splitlines()[0], text.splitlines()[-1]) == (f"a b {site}:/jobs", "0")
    assert "undefined symbol: cublasLtNew" in host.cli("run", "p", program).stderr
