import select
import socket

import pytest

from test.health.lone_node import LoneNode
from tools.files import write


@pytest.fixture
def node(host, tmp_path):
    node = LoneNode(host, tmp_path)
    yield node
    node.lose_spare_logbook()


@pytest.fixture
def private_dev(node):
    """A directory that the gate sees as /dev, so that a test has its own kernel log and syslog."""
    dev = node.replace_directory("/dev")
    write(dev / "kmsg", "6,1,1,-;booted\n")
    return dev


@pytest.fixture
def syslog(private_dev):
    """A function that returns the lines that were logged since it was last called."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(str(private_dev / "log"))

        def lines():
            while select.select([server], [], [], 0)[0]:
                yield server.recv(4096).decode()

        yield lambda: list(lines())
