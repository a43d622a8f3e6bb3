"""A profile that the job did not name replaces its NCCL only to cure it, to keep the network, or with no downgrade."""

import json
import subprocess

import pytest

from test.support import PRINT_MAPS, mapped, modulefile, output
from tools import deps
from tools.files import write
from tools.tiny_libraries import NEW_NCCL, OLD_NCCL, library, nccl, plugin_with_versions

OLDER, NEWER = "2.21.5+cuda12.4", "2.27.3+cuda12.8"


@pytest.fixture
def chosen(env, under_default):
    """The NCCL that torch gets without a word, which doctor must also predict."""

    def run(profile, *start, **variables):
        result = under_default(profile, *start, env.python, "-c", f"import torch; {PRINT_MAPS}", **variables)
        (used,) = mapped(output(result), "libnccl")
        report = under_default(profile, *start, "gpuenv", "doctor", env.python, "--json", **variables)
        assert json.loads(report.stdout)["frameworks"][0]["libraries"][0]["path"] == str(used)
        assert result.stderr == ""
        return used

    return run


@pytest.mark.parametrize("style", ["rpath", "runpath", "absolute"])
def test_a_newer_wheel_stays_unless_the_profile_is_named(env, scratch, chosen, python_under, style):
    nccl(env.add_torch(style=style).nccl.parent, NEWER)
    site = nccl(scratch / "site", OLDER)
    assert chosen({"nccl": site}) == env.nccl
    assert mapped(output(python_under({"nccl": site}, "import torch")), "libnccl") == [site]


def test_what_counts_as_a_downgrade(env, scratch, chosen):
    nccl(env.add_torch().nccl.parent, NEWER, [*NEW_NCCL, "ncclCommShrink"])
    for banner, extra, is_replaced in [
        ("2.27.2+cuda12.8", ["ncclCommShrink"], False),
        (NEWER, ["ncclCommShrink"], True),
        ("2.28.3+cuda12.9", ["ncclCommShrink"], True),
        ("2.28.3+cuda12.9", [], False),  # Python code may look it up with ctypes.
        (None, ["ncclCommShrink"], False),
    ]:
        site = nccl(scratch / "site", banner, NEW_NCCL + extra)
        assert chosen({"nccl": site}) == (site if is_replaced else env.nccl), (banner, extra)


@pytest.mark.parametrize(("banner", "defines"), [(NEWER, OLD_NCCL), ("2.28.9+cuda13.0", NEW_NCCL)])
def test_an_older_one_that_cures_the_wheel_is_used(env, scratch, chosen, banner, defines):
    nccl(env.add_torch().nccl.parent, banner, defines)
    site = nccl(scratch / "site", OLDER)
    assert chosen({"nccl": site}) == site


def test_an_older_one_is_used_if_only_it_can_use_the_plugin(env, scratch, chosen):
    nccl(env.add_torch().nccl.parent, NEWER)
    site = nccl(scratch / "site", OLDER)
    for version, variables, expected in [(5, {}, site), (8, {}, env.nccl), (5, {"NCCL_NET": "IB"}, env.nccl)]:
        plugin = plugin_with_versions(scratch / "net/libnccl-net.so", version)
        assert chosen({"nccl": site, "nccl_net": {"plugin": plugin}}, **variables) == expected


def test_an_older_one_that_torch_would_pass_over_is_not_forced_on_it(env, scratch, chosen):
    nccl(env.add_torch().nccl.parent, NEWER)
    script = f'LD_LIBRARY_PATH={nccl(scratch / "job", OLDER).parent}:$LD_LIBRARY_PATH exec "$@"'
    assert chosen({"nccl": nccl(scratch / "site", OLDER)}, "sh", "-c", script, "sh") == env.nccl


@pytest.fixture
def with_rpath(scratch):
    """A program that opens a library. Like conda's Python, it has an RPATH to its environment's lib directory."""
    source = write(
        scratch / "opener.c",
        "#include <dlfcn.h>\n#include <stdlib.h>\n"
        "int main(int count, char** words) {\n"
        '    return !dlopen(words[1], RTLD_NOW) || system("set -f; grep -o /.* /proc/$PPID/maps | sort -u");\n}',
    )
    program = scratch / "conda/bin/python"
    program.parent.mkdir(parents=True)
    subprocess.run(["cc", source, "-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib", "-o", program], check=True)
    return program


def test_a_newer_one_that_only_the_programs_rpath_leads_to_stays(scratch, under_default, with_rpath):
    own = nccl(scratch / "conda/lib", NEWER)
    user = library(scratch / "conda/lib/site-packages/cupy/nccl.so", needs=[own])
    result = under_default({"nccl": nccl(scratch / "site", OLDER)}, with_rpath, user)
    assert mapped(output(result), "libnccl") == [own]


def test_a_plugin_that_only_the_programs_rpath_leads_to_is_not_lost(scratch, under_default, with_rpath):
    own = nccl(scratch / "conda/lib/site-packages/nvidia/nccl/lib", OLDER)
    plugin_with_versions(scratch / "conda/lib/libnccl-net.so", 5)
    user = library(scratch / "conda/lib/site-packages/torch/torch.so", needs=[own], rpath=str(own.parent))
    result = under_default({"nccl": nccl(scratch / "site", NEWER)}, with_rpath, user)
    assert mapped(output(result), "libnccl") == [own]


@pytest.mark.parametrize("way", ["kept", "replaced", "path", "module"])
def test_doctor_shows_both_versions(env, scratch, under_default, way):
    env.add_torch(style="runpath")
    own, site = (OLDER, NEWER) if way == "replaced" else (NEWER, OLDER)
    copies = {"environment": (own, str(nccl(env.nccl.parent, own))), "site": (site, str(nccl(scratch / "site", site)))}
    profile = {"nccl": scratch / "site", "shadow": "path" if way == "path" else "preload"}
    if way == "module":
        modulefile(scratch / "modules", "nccl", f"prepend-path LD_LIBRARY_PATH {scratch}/site")
        profile = {"modules": {"init": deps.module_init("lmod"), "use": scratch / "modules", "load": "nccl"}}
    report = json.loads(under_default(profile, "gpuenv", "doctor", env.python, "--json").stdout)
    used = report["frameworks"][0]["libraries"][0]
    (unused,) = used["not_used"]
    assert unused["from"] == ("site" if way in ("kept", "module") else "environment")
    assert (unused["version"], unused["path"]) == copies.pop(unused["from"])
    assert [(used["version"], used["path"])] == list(copies.values())
    text = under_default(profile, "gpuenv", "doctor", env.python).stdout
    assert f"  NCCL      {used['version']}  " in text
    assert f"  not used  {unused['version']}  " in text
