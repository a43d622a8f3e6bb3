"""A file system that a test can really fill."""

import os
import subprocess
from contextlib import contextmanager, suppress

import pytest


class SmallDisk:
    def __init__(self, directory):
        self.filler = directory / "filler"

    def fill(self):
        with suppress(OSError), self.filler.open("ab", buffering=0) as file:
            while file.write(bytes(4096)):
                pass

    def make_room(self):
        self.filler.unlink(missing_ok=True)


@contextmanager
def small_disk(directory):
    directory.mkdir(exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m,mode=755", "small", directory]
    if os.getuid() != 0 or subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("only root can mount a small file system")
    try:
        yield SmallDisk(directory)
    finally:
        subprocess.run(["umount", "--lazy", directory], check=True)
