"""A file system that really hangs: a FUSE mount that gives no answers."""

import ctypes
import os
import struct
import subprocess
import sys
from contextlib import contextmanager

import pytest

MNT_DETACH = 2
# It completes the handshake, and then takes each request without answering. No signal ends such a wait, not even KILL.
SWALLOW_REQUESTS = """
import os, sys
device = int(sys.argv[1])
request = os.read(device, 1 << 20)
os.write(device, bytes.fromhex(sys.argv[2]) + request[8:16] + bytes.fromhex(sys.argv[3]))
while True:
    os.read(device, 1 << 20)
"""


@contextmanager
def hung_mount(directory, killable=True):
    """If `killable`, nobody serves it, which is like a hard NFS mount. Otherwise it is like a stuck GPFS or CVMFS."""
    if os.getuid() != 0 or not os.access("/dev/fuse", os.W_OK):
        pytest.skip("only root, with /dev/fuse, can mount a FUSE file system for the job's user")
    directory.mkdir(exist_ok=True)
    libc = ctypes.CDLL(None, use_errno=True)
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40755,user_id=0,group_id=0,allow_other"
    if libc.mount(b"hung", bytes(directory), b"fuse", 0, options.encode()) != 0:
        os.close(device)
        pytest.skip(f"this machine refuses a FUSE mount: {os.strerror(ctypes.get_errno())}")
    server = None
    try:
        if not killable:
            protocol_7_22 = struct.pack("IIIIHHI", 7, 22, 0, 0, 0, 0, 4096)
            header = struct.pack("Ii", 16 + len(protocol_7_22), 0)
            command = [sys.executable, "-c", SWALLOW_REQUESTS, str(device), header.hex(), protocol_7_22.hex()]
            server = subprocess.Popen(command, pass_fds=[device])
        yield directory
    finally:
        if server:
            server.kill()
            server.wait()
        os.close(device)  # This fails every request that waits.
        libc.umount2(bytes(directory), MNT_DETACH)
