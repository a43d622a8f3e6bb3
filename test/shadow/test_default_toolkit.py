"""A default's toolkit on LD_LIBRARY_PATH displaces none of the job's own libraries."""

import pytest

from test.support import output
from tools.tiny_libraries import toolkit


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
