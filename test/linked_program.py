"""A program that finds a newer cublasLt than a default has, through the RUNPATH of one of its libraries."""

import subprocess

from tools.files import write
from tools.tiny_libraries import library, toolkit

SOURCE = """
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


def old_toolkit_profile(scratch):
    return {"env": {"prepend": {"LD_LIBRARY_PATH": toolkit(scratch / "cuda", "12.2") / "lib64"}}}


def linked_program(scratch, binds_at_start):
    """Returns it, and the files that it should get. Only the default has nvJitLink."""
    site = scratch / "cuda/lib64"
    own = library(scratch / "app/cuda/libcublasLt.so.12", ["cublasLtNew"])
    source = "void cublasLtNew(void); void solve(void) { cublasLtNew(); }"
    source += "void (*address)(void) = cublasLtNew;" if binds_at_start else ""
    needs = [own, site / "libnvJitLink.so.12"]
    solver = library(scratch / "app/libsolver.so", source=source, needs=needs, runpath="$ORIGIN/cuda")
    program = scratch / "app/program"
    link = [solver, f"-Wl,--enable-new-dtags,-rpath,$ORIGIN,-rpath-link,{own.parent}:{site}"]
    subprocess.run(["cc", write(scratch / "program.c", SOURCE), *link, "-o", program], check=True)
    return program, needs
