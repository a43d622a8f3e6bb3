"""Shadowing does not cost a program its network plugin."""

import json

import pytest

from test.support import PRINT_MAPS, START_NCCL, Like, mapped, output
from tools import deps
from tools.files import write
from tools.tiny_libraries import NEW_NCCL, OLD_NCCL, nccl, plugin_with_versions

OLD, NEW = "2.20.5+cuda12.4", "2.28.9+cuda12.9"


@pytest.fixture
def chosen(host, env, scratch, python_under):
    """Whose NCCL a program gets, which doctor must also predict, and what gpuenv says."""
    env.add_torch()

    def run(site, **variables):
        variables = {"LD_LIBRARY_PATH": scratch / "net"} | variables
        result = python_under({"nccl": site}, "import torch", **variables)
        (used,) = mapped(output(result), "libnccl")
        report = host.cli("doctor", env.python, "--profile", "p", "--json", env=variables)
        assert json.loads(report.stdout)["frameworks"][0]["libraries"][0]["path"] == str(used)
        return {site: "site", env.nccl: "own"}[used], result.stderr

    return run


def test_the_real_nccl_keeps_a_plugin_that_the_sites_copy_is_too_new_for(env, scratch, python_under):
    env.add_torch().nccl.unlink()
    env.nccl.symlink_to(deps.site_nccl() / "lib/libnccl.so.2")
    plugin = plugin_with_versions(scratch / "net/libnccl-net.so", 5)
    variables = {"LD_LIBRARY_PATH": plugin.parent, "NCCL_DEBUG": "INFO", "NCCL_SOCKET_IFNAME": "lo"}
    result = python_under({"nccl": nccl(scratch / "site", NEW)}, START_NCCL, **variables)
    assert "Loaded net plugin Tiny (v5)" in output(result)
    (line,) = result.stderr.splitlines()
    assert line.startswith("gpuenv: keeping this program's own NCCL")
    assert line == Like(f"...interface v6 to v11...{plugin} has v5")


def test_the_real_nccl_keeps_a_plugin_that_lies_in_its_wheel(env, scratch, python_under):
    env.add_torch().nccl.unlink()
    env.nccl.symlink_to(deps.site_nccl() / "lib/libnccl.so.2")
    plugin_with_versions(env.nccl.parent / "libnccl-net.so", 7)
    for profile in [None, {"nccl": nccl(scratch / "site", NEW)}]:
        result = python_under(profile, START_NCCL, NCCL_DEBUG="INFO", NCCL_SOCKET_IFNAME="lo")
        assert "Loaded net plugin Tiny (v7)" in output(result)


def test_the_sites_copy_is_refused_only_for_a_plugin_that_works_without_it(scratch, chosen):
    site = nccl(scratch / "site", NEW)
    assert chosen(site) == ("site", "")
    for versions, whose in [([5], "own"), ([5, 6], "site"), ([4], "site"), ([11], "site"), ([], "site")]:
        plugin_with_versions(scratch / "net/libnccl-net.so", *versions)
        assert chosen(site)[0] == whose, versions
    plugin_with_versions(scratch / "net/libnccl-net.so", 5)
    assert chosen(nccl(scratch / "untold", banner=None)) == ("site", "")


def test_the_plugin_is_the_one_that_nccls_settings_name(scratch, chosen):
    site = nccl(scratch / "site", NEW)
    plugin_with_versions(scratch / "net/libnccl-net-old.so", 5)
    plugin_with_versions(scratch / "net/libnccl-net.so", 8)
    write(scratch / ".nccl.conf", "# A comment\nNCCL_NET_PLUGIN=old\n")
    for variables, whose in [
        ({}, "site"),
        ({"NCCL_NET_PLUGIN": "old"}, "own"),
        ({"NCCL_NET_PLUGIN": "old", "NCCL_NET": "socket"}, "site"),
        ({"NCCL_NET_PLUGIN": "none"}, "site"),
        ({"NCCL_NET_PLUGIN": ""}, "own"),  # The default plugin for 2.20, and none for 2.28.
        ({"HOME": scratch}, "own"),
        ({"HOME": scratch, "NCCL_NET_PLUGIN": "absent"}, "site"),
    ]:
        assert chosen(site, **variables)[0] == whose, variables


def test_a_site_copy_that_cannot_read_the_setting_is_refused(env, scratch, chosen):
    nccl(env.nccl.parent, NEW)
    path = plugin_with_versions(scratch / "net/libnccl-net-ofi.so", 8)
    for value, releases in {
        path: {"2.20.5": "own", "2.21.5": "site", "2.27.3": "own", "2.27.5": "site"},
        path.name: {"2.20.5": "own", "2.27.3": "site"},
        "absent,ofi": {"2.26.2": "own", "2.27.3": "site"},
    }.items():
        for release, expected in releases.items():
            whose, said = chosen(nccl(scratch / "site", f"{release}+cuda12.4"), NCCL_NET_PLUGIN=value)
            assert whose == expected, (value, release)
            assert (f"it would not find the network plugin {path}" in said) == (whose == "own")


def test_a_plugin_that_only_the_own_copys_runpath_leads_to_is_kept(env, scratch, chosen):
    nccl(env.nccl.parent, OLD, runpath=str(env.prefix / "lib"))
    plugin_with_versions(env.prefix / "lib/libnccl-net.so", 8)
    assert chosen(nccl(scratch / "site", NEW))[0] == "own"


@pytest.mark.parametrize(
    ("banner", "defines", "expected"),
    [
        ("2.14.3+cuda12.0", OLD_NCCL, "site"),
        ("2.20.5+cuda13.0", NEW_NCCL, "site"),
        ("2.20.5+cuda11.8", NEW_NCCL, "own"),
    ],
)
def test_an_own_copy_that_fails_is_replaced_at_the_cost_of_the_plugin(env, scratch, chosen, banner, defines, expected):
    nccl(env.nccl.parent, banner, defines)
    plugin_with_versions(scratch / "net/libnccl-net.so", 5)
    whose, said = chosen(nccl(scratch / "site", NEW))
    assert whose == expected
    assert (said == Like("...may be slow...interface v6 to v11...")) == (whose == "site")


def test_only_a_function_that_some_framework_cannot_do_without_outweighs_the_plugin(env, scratch, python_under):
    plugin = plugin_with_versions(scratch / "net/libnccl-net.so", 5)
    site = nccl(scratch / "site", NEW)

    def under_jax():
        return mapped(output(python_under({"nccl": site}, "import jax", LD_LIBRARY_PATH=plugin.parent)), "libnccl")

    env.add_jax(looks_up=NEW_NCCL).break_nccl()
    assert under_jax() == [env.nccl]
    env.add_torch().break_nccl()
    assert under_jax() == [site]


@pytest.mark.parametrize("layout", ["new", "compat"])
def test_a_plugin_in_the_loaders_cache_counts(host, env, scratch, with_directories, layout):
    env.add_torch()
    plugin = plugin_with_versions(scratch / "net/libnccl-net.so", 5)
    conf = write(scratch / "etc/ld.so.conf", f"{plugin.parent}\n")
    conf.parent.chmod(0o777)
    output(host.run("/sbin/ldconfig", "-X", "-c", layout, "-f", conf, "-C", conf.with_suffix(".cache")))
    host.configure({"profiles": {"p": {"nccl": nccl(scratch / "site", NEW)}}})
    code = f"import torch, ctypes; ctypes.CDLL('{plugin.name}'); {PRINT_MAPS}"
    result = host.cli("run", "p", "--", *with_directories({"/etc": conf.parent}), env.python, "-c", code)
    assert sorted(mapped(output(result), "libnccl")) == sorted([env.nccl, plugin])
