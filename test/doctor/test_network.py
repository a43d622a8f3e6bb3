"""doctor predicts when NCCL will not use the fast network."""

from pathlib import Path

import pytest

from test.doctor.conftest import Report
from test.support import START_NCCL, Like, for_another_processor, output, output_of, truncated
from tools import deps
from tools.files import write
from tools.simulated_node import SimulatedNode
from tools.tiny_libraries import library, nccl, net_versions, plugin_with_versions


class Machine:
    """It has its own /etc and /sys/class, and no libibverbs. The account's home is not HOME."""

    def __init__(self, host, env, root, with_directories):
        self.host, self.env, self.root = host, env.add_torch(), root
        self.etc, self.home, self.net = root / "etc", root / "home", root / "net"
        write(self.etc / "passwd", f"root:x:0:0::{self.home}:/bin/sh\n")
        (root / "class").mkdir()
        # A file for another processor is passed over, as if it were not there.
        other = write(root / "other", "")
        other.write_bytes(for_another_processor(env.nccl.read_bytes()))
        hidden = {file.resolve(): other for file in Path("/usr/lib").glob("*/libibverbs.so*")}
        self.prefix = with_directories(hidden | {"/sys/class": root / "class", "/etc": self.etc})

    def add_port(self, device, link_layer, state="4: ACTIVE"):
        for name, text in {"link_layer": link_layer, "state": state}.items():
            write(self.root / "class/infiniband" / device / "ports/1" / name, text + "\n")

    def add_verbs(self):
        library(self.net / "libibverbs.so.1")

    def use_release(self, release):
        nccl(self.env.nccl.parent, f"{release}+cuda12.4")

    def use_real_nccl(self, name="nccl-2.21"):
        self.env.nccl.unlink()
        self.env.nccl.symlink_to(deps.dependency(name) / "nvidia/nccl/lib/libnccl.so.2")

    def run(self, *command, **variables):
        return self.host.run(*self.prefix, *command, env=self.env.variables | {"LD_LIBRARY_PATH": self.net} | variables)

    def doctor(self, *options, **variables):
        command = [self.host.gpuenv, "--config", self.host.config, "doctor", "--json", *options]
        return Report(self.run(*command, **variables))

    def findings(self, *options, **variables):
        found = self.doctor(*options, **variables).json["findings"]
        return [(one["id"], one["severity"]) for one in found if one["id"].startswith("nccl-")]

    def loads_plugin(self, **variables):
        """By the real NCCL's log, which does not mention a plugin of its own newest version."""
        log = self.run(self.env.python, "-c", START_NCCL, NCCL_DEBUG="INFO", NCCL_SOCKET_IFNAME="lo", **variables)
        return "Loaded net plugin Tiny" in output(log)


@pytest.fixture
def machine(host, env, scratch, with_directories):
    return Machine(host, env, scratch, with_directories)


def test_doctor_and_the_real_nccl_agree_on_which_plugins_load(machine, scratch):
    machine.use_real_nccl()
    good = plugin_with_versions(machine.net / "libnccl-net-good.so", 7, 9)
    plugin_with_versions(machine.net / "libnccl-net-old.so", 4)
    plugin_with_versions(machine.net / "libnccl-net-new.so", 9, 10)
    plugin_with_versions(machine.net / "libnccl-net-needy.so", 7, needs=["libabsent.so.5"])
    plugin_with_versions(machine.net / "libnccl-net-unlinked.so", 7, uses=["fi_getinfo"])
    plugin_with_versions(machine.net / "libnccl-net-cuda.so", 7, needs=["libcudart.so.12"])  # torch has loaded that.
    library(machine.net / "libnccl-net-front.so", needs=[good])
    (machine.net / "libnccl-net-link.so").symlink_to("gone.so")
    for values, problem in [
        (["good", good, good.name, "cuda", "front"], None),
        (["old", "new"], "nccl-plugin-version"),
        (["needy", "unlinked", "link"], "nccl-plugin-cannot-load"),
        (["absent", "good,old", scratch / "libnccl-net.so"], "nccl-plugin-missing"),
    ]:
        for value in values:
            assert machine.loads_plugin(NCCL_NET_PLUGIN=value) == (problem is None), value
            assert machine.findings(NCCL_NET_PLUGIN=value) == ([(problem, "warning")] if problem else []), value


@pytest.mark.wheels
@pytest.mark.parametrize("name", ["nccl-2.18", "nccl-newest-cu12"])
def test_other_real_releases_also_tell_their_interface_versions(machine, name):
    machine.use_real_nccl(name)
    library(
        machine.env.site / "torch/lib/libtorch_cuda.so", needs=[machine.env.nccl]
    )  # 2.18 is too old for the usual one.
    plugin_with_versions(machine.net / "libnccl-net.so", 3)
    release = next(deps.dependency(name).glob("*.dist-info")).stem.split("-")[1]
    words = [f"NCCL {release} ", f"interface v{net_versions(release)[0]} to v"]
    machine.doctor().only("nccl-plugin-version", "warning", *words)
    plugin_with_versions(machine.net / "libnccl-net.so", net_versions(release)[-1])
    assert machine.findings() == []


def test_doctor_and_the_real_nccl_agree_on_what_the_settings_files_say(machine, scratch):
    machine.use_real_nccl()
    plugin_with_versions(machine.net / "libnccl-net.so", 4)
    plugin_with_versions(machine.net / "libnccl-net-good.so", 7)
    good, bad = "NCCL_NET_PLUGIN=good", "NCCL_NET_PLUGIN=bad"
    ignored = write(scratch / "elsewhere/.nccl.conf", bad)
    for users, systems, variables, loads in [
        (f"# {bad}\n\n{good}\n{bad}\n", bad, {}, True),
        (f"\ufeff{bad}\n {bad}\nexport {bad}\nNCCL_NET_PLUGIN = bad\nNCCL_NET_PLUGINS=bad", good, {}, True),
        (bad, bad, {"NCCL_NET_PLUGIN": "good"}, True),
        (good, "", {"NCCL_CONF_FILE": ignored, "HOME": ignored.parent}, True),
        (good, good, {"NCCL_NET_PLUGIN": ""}, False),
        (f"{good}\r\n", "", {}, False),
        (f"{good} # ours\n", "", {}, False),
        ('NCCL_NET_PLUGIN="good"\n', "", {}, False),
    ]:
        write(machine.home / ".nccl.conf", users)
        write(machine.etc / "nccl.conf", systems)
        assert machine.loads_plugin(**variables) == loads, users
        assert (machine.findings(**variables) == []) == loads, users


def test_later_releases_read_other_files_and_windows_line_ends(machine, scratch):
    plugin_with_versions(machine.net / "libnccl-net-good.so", 8)
    conf = write(scratch / "elsewhere/.nccl.conf", "NCCL_NET_PLUGIN=good\r\n")
    machine.use_release("2.23.4")
    assert machine.findings(HOME=conf.parent) == []
    fix = machine.doctor(NCCL_CONF_FILE=conf).only("nccl-plugin-missing", "warning", rf'"good\x0d" in {conf}')
    machine.use_release("2.30.7")
    assert machine.findings(HOME=conf.parent, NCCL_NET="Tiny") == []
    machine.use_release("2.23.4")
    output_of("sh", "-c", fix)
    assert machine.findings(NCCL_CONF_FILE=conf, NCCL_NET="Tiny") == []


def test_a_plugins_problem_is_named_and_is_an_error_if_nccl_may_not_fall_back(machine):
    plugin = plugin_with_versions(machine.net / "libnccl-net.so", 8, needs=["libhwloc.so.5"])
    words = [f"{plugin} needs libhwloc.so.5, which is not found", "fall back to TCP sockets"]
    assert "libhwloc.so.5" in machine.doctor().only("nccl-plugin-cannot-load", "warning", *words)
    machine.doctor(NCCL_NET="Tiny").only("nccl-plugin-cannot-load", "error", 'NCCL_NET="Tiny" in the environment')
    assert machine.findings(NCCL_NET="Socket") == []
    truncated(plugin)
    machine.doctor().only("nccl-plugin-cannot-load", "warning", f"{plugin} is truncated")
    plugin_with_versions(plugin, 9, 10, 12)
    words = ["NCCL 2.20.5", "interface v5 to v8,", f"{plugin} has v9 to v10, v12"]
    assert machine.doctor().only("nccl-plugin-version", "warning", *words).startswith("use a newer NCCL")
    assert machine.findings(NCCL_NET_PLUGIN="none") == []
    machine.doctor(NCCL_NET_PLUGIN="none", NCCL_NET="Tiny").only("nccl-plugin-missing", "error", "plugin off")
    plugin.unlink()
    assert machine.findings() == []
    machine.doctor(NCCL_NET="Tiny").only("nccl-plugin-missing", "error", "libnccl-net.so")


def test_a_path_or_a_list_that_this_release_cannot_read_gets_a_fix_that_works(machine, scratch):
    path = plugin_with_versions(scratch / "ofi/libnccl-net-ofi.so", 8)
    plugin_with_versions(machine.net / "libnccl-net-ucx.so", 8)
    for value in [path, "libnccl-net-ucx.so", "ucx,absent"]:
        fix = machine.doctor(NCCL_NET_PLUGIN=value).only("nccl-plugin-missing", "warning", f"libnccl-net-{value}.so")
        script = f"{fix}\nexec {machine.host.gpuenv} doctor --json"
        assert Report(machine.run("sh", "-c", script, NCCL_NET_PLUGIN=value, NCCL_NET="Tiny")).problems == []
    machine.use_release("2.28.9")
    for value in [path, "absent,ucx", "STATIC_PLUGIN"]:
        assert machine.findings(NCCL_NET_PLUGIN=value, NCCL_NET="Tiny") == []


def test_what_cannot_be_checked_from_here_is_a_note(machine):
    plugin_with_versions(machine.net / "libnccl-net.so", 8, needs=["libcxi.so.1"])
    report = machine.doctor(NCCL_NET="Tiny")
    assert report.problems == []
    assert any("needs libcxi.so.1, which is not found here" in note for note in report.notes)
    plugin_with_versions(machine.net / "libnccl-net.so", 8)
    nccl(machine.env.nccl.parent, banner=None)
    report = machine.doctor()
    assert report.problems == []
    assert Like("...version ...network plugin is not checked...") in report.notes


def test_only_a_program_that_uses_nccl_is_told(machine, scratch):
    source = write(scratch / "main.c", "int main(void) { return 0; }")
    cudart = machine.env.wheel("cuda_runtime") / "libcudart.so.12"
    for needed, expected in [(cudart, []), (machine.env.nccl, [("nccl-plugin-missing", "warning")])]:
        output_of("cc", source, f"-Wl,--no-as-needed,-rpath,{needed.parent}", needed, "-o", scratch / "program")
        assert machine.findings(scratch / "program", NCCL_NET_PLUGIN="absent") == expected
    machine.env.add_torch(style="static")
    assert machine.findings(NCCL_NET_PLUGIN="absent") == [("nccl-plugin-missing", "warning")]


def test_a_stray_ib_disable_is_traced_to_where_it_is_set(machine):
    machine.add_port("mlx5_0", "InfiniBand")
    machine.add_verbs()
    assert machine.findings() == []
    fix = machine.doctor(NCCL_IB_DISABLE=1).only("nccl-ib-disabled", "warning", "in the environment", "mlx5_0")
    assert fix == "unset NCCL_IB_DISABLE"
    write(machine.etc / "nccl.conf", "NCCL_IB_DISABLE=1\r\n")
    assert machine.doctor().only("nccl-ib-disabled", "warning", "in /etc/nccl.conf").startswith("ask the admin")
    conf = write(machine.home / ".nccl.conf", "NCCL_IB_DISABLE= 1 # for a test\n")
    assert machine.doctor().only("nccl-ib-disabled", "warning", conf) == f"remove NCCL_IB_DISABLE from {conf}"
    assert machine.findings(NCCL_NET="ib") == [("nccl-ib-disabled", "error")]
    for variables in [{"NCCL_IB_DISABLE": value} for value in ("0", "", "true")] + [{"NCCL_NET": "Socket"}]:
        assert machine.findings(**variables) == [], variables
    plugin_with_versions(machine.net / "libnccl-net.so", 8)
    assert machine.findings() == []


def test_infiniband_without_libibverbs_is_reported_unless_a_plugin_serves_it(machine, scratch):
    assert machine.findings() == []
    assert machine.findings(NCCL_NET="IB") == [("nccl-no-libibverbs", "note")]
    machine.add_port("mlx5_0", "InfiniBand")
    assert "rdma-core" in machine.doctor().only("nccl-no-libibverbs", "warning", "libibverbs.so.1", "mlx5_0")
    assert machine.findings(NCCL_NET="IB") == [("nccl-no-libibverbs", "error")]
    machine.use_release("2.30.7")
    assert machine.findings(NCCL_IBVERBS_LIB=library(scratch / "own/libverbs.so")) == []
    plugin_with_versions(machine.net / "libnccl-net.so", 8)
    assert machine.findings() == []


def test_other_networks_and_other_nodes_raise_no_alarm(machine):
    machine.host.configure({"partitions": [{"match": "gpu", "gpu": {"arch": "sm_80"}}]})
    machine.add_port("rdmap16s27", "Unknown")  # EFA
    machine.add_port("mlx5_0", "InfiniBand", "1: DOWN")
    assert machine.findings() == []
    assert machine.findings(NCCL_IB_DISABLE=1) == [("nccl-ib-disabled", "note")]
    machine.add_port("mlx5_1", "Ethernet")
    assert machine.findings() == [("nccl-no-libibverbs", "note")]
    assert machine.findings(NCCL_IB_DISABLE=1) == [("nccl-ib-disabled", "note")]
    machine.add_port("mlx5_0", "InfiniBand")
    assert machine.findings("-p", "gpu") == [("nccl-no-libibverbs", "note")]
    assert machine.findings("-p", "gpu", NCCL_IB_DISABLE=1) == [("nccl-ib-disabled", "note")]


def test_on_a_gpu_node_what_is_absent_is_known_to_be_absent(machine, scratch):
    machine.host.configure({"gate": {"library_path": SimulatedNode(scratch / "gpus").directory}})
    assert machine.findings(NCCL_IB_DISABLE=1) == []
    assert machine.findings(NCCL_NET="IB") == [("nccl-no-libibverbs", "error")]
    plugin_with_versions(machine.net / "libnccl-net.so", 8, needs=["libcxi.so.1"])
    machine.doctor().only("nccl-plugin-cannot-load", "warning", "libcxi.so.1", "TCP sockets between nodes")


def test_auto_prefers_a_profile_with_a_working_network_but_does_not_insist(host, env, scratch):
    env.add_torch()
    plugin = plugin_with_versions(scratch / "net/libnccl-net-ofi.so", 8)
    variables = env.variables | {"NCCL_NET": "Tiny", "NCCL_NET_PLUGIN": "ofi"}
    with_plugin = {"env": {"prepend": {"LD_LIBRARY_PATH": [plugin.parent]}}}
    for profiles, expected in [({"a": {}, "b": with_plugin}, "b"), ({"a": {}}, "a")]:
        host.configure({"profiles": profiles})
        assert output(host.cli("run", "auto", "--", "printenv", "GPUENV_PROFILE", env=variables)) == expected
