"""InfiniBand, RoCE and EFA ports, in the layout that the kernel gives them."""

import shutil

import pytest

from test.support import Like
from tools.files import write

INFINIBAND = {
    "state": "4: ACTIVE",
    "rate": "400 Gb/sec (4X NDR)",
    "counters/symbol_error": 0,
    "counters/port_rcv_errors": 14,
}
INFINIBAND |= {"counters/link_downed": 200, "counters/port_xmit_discards": 0, "hw_counters/rnr_nak_retry_err": 0}
PORTS = {
    "mlx5_0": INFINIBAND,
    "mlx5_1": INFINIBAND | {"state": "1: DOWN", "rate": "10 Gb/sec (4X SDR)"},
    "mlx5_bond_0": {
        "state": "4: ACTIVE",
        "rate": "200 Gb/sec (2X NDR)",
        "counters/symbol_error": "N/A (no PMA)",
        "hw_counters/rx_icrc_encapsulated": 0,
    },
    "rdmap16s27": {"state": "4: ACTIVE", "rate": "100 Gb/sec (4X EDR)", "hw_counters/rx_drops": 0},
}


class Ports:
    def __init__(self, node):
        self.node = node
        self.cards = node.replace_directory("/sys/class") / "infiniband"
        for card, files in PORTS.items():
            self.set(card, files)

    def set(self, card, files):
        for name, value in files.items():
            write(self.cards / card / "ports/1" / name, f"{value}\n")

    def warnings(self):
        verdict = self.node.gate("--level", "passive")
        assert verdict.outcome == (0, "passed")
        items = [item for item in verdict.report["checks"] if item["subject"] == "port"]
        assert items
        return {(item["id"], item["port"]): item["message"] for item in items if item["status"] == "warned"}


@pytest.fixture
def ports(node):
    found = Ports(node)
    assert found.warnings() == {}  # With an uncabled port, a slower card and old errors.
    return found


@pytest.mark.parametrize(
    ("card", "files", "check", "words"),
    [
        ("mlx5_0", {"state": "1: DOWN"}, "port-state", "...DOWN...usually has 400 Gb/s"),
        ("mlx5_0", {"state": "2: INIT"}, "port-state", "its state is INIT"),
        ("mlx5_0", {"rate": "100 Gb/sec (1X NDR)"}, "port-state", "...100 Gb/s...usually has 400 Gb/s"),
        ("mlx5_0", {"counters/symbol_error": 900}, "port-errors", "900 link errors ... 1 min"),
        ("mlx5_0", {"counters/link_error_recovery": 6}, "port-errors", "6 drops or recoveries"),
        ("mlx5_bond_0", {"hw_counters/rx_icrc_encapsulated": 900}, "port-errors", "900 link errors"),
        ("rdmap16s27", {"hw_counters/rx_drops": 90000}, "port-errors", "90000 dropped packets"),
    ],
)
def test_a_port_that_is_worse_than_its_history_warns(ports, card, files, check, words):
    ports.set(card, files)
    ((subject, message),) = ports.warnings().items()
    assert (subject, message) == ((check, f"{card}/1"), Like(f"{words}..."))


@pytest.mark.parametrize(
    ("counter", "bits"),
    [
        ("symbol_error", 16),
        ("port_rcv_errors", 16),
        ("local_link_integrity_errors", 4),
        ("link_downed", 8),
        ("link_error_recovery", 8),
    ],
)
def test_a_counter_that_has_stopped_at_its_maximum_warns_until_it_is_cleared(node, counter, bits):
    ports = Ports(node)
    for card in ("mlx5_0", "mlx5_1"):  # The second has no cable.
        ports.set(card, {f"counters/{counter}": 2**bits - 1})
    for _ in range(2):
        assert ports.warnings() == {("port-errors", "mlx5_0/1"): Like(f"{counter} stopped at the maximum...")}
    ports.set("mlx5_0", {f"counters/{counter}": 0})
    assert ports.warnings() == {}


def test_what_a_job_or_a_switchs_reboot_causes_does_not_warn(ports):
    ports.set(
        "mlx5_0",
        {"counters/link_downed": 202, "counters/port_xmit_discards": 9000, "hw_counters/rnr_nak_retry_err": 9000},
    )
    assert ports.warnings() == {}


def test_a_card_that_is_gone_warns_unless_it_was_uncabled_or_a_virtual_function(ports):
    ports.set("mlx5_9", INFINIBAND)
    (ports.cards / "mlx5_9/device").mkdir()
    (ports.cards / "mlx5_9/device/physfn").symlink_to("../0000:1a:00.0")
    assert ports.warnings() == {}
    for card in ("mlx5_9", "mlx5_1", "rdmap16s27"):
        shutil.rmtree(ports.cards / card)
    assert ports.warnings() == {("port-state", "rdmap16s27/1"): Like("...missing...active before")}


def test_a_port_is_named_in_the_text_and_in_the_metrics(node, ports):
    metrics = node.directory / "gpuenv.prom"
    node.configure(prometheus_file=metrics)
    ports.set("mlx5_0", {"state": "1: DOWN"})
    assert (
        "warned   port-state        mlx5_0/1: its state is DOWN"
        in node.run("gate", "--level", "passive", env={}).stdout
    )
    assert '{gpu="node",model="",port="mlx5_0/1",check="port-state",status="warned"} 1' in metrics.read_text()
