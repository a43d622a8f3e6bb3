"""Runs a command without the system calls that Linux has gained since 5.0, such as close_range. This needs root."""

import ctypes
import errno
import os
import struct
import sys

FIRST_NEWER_CALL, CLOSE_RANGE = 424, 436
PR_SET_SECCOMP, SECCOMP_MODE_FILTER = 22, 2
LOAD, JUMP_IF_AT_LEAST, RETURN = 0x20, 0x35, 0x06
FAIL, ALLOW = 0x50000, 0x7FFF0000

steps = [
    (LOAD, 0, 0, 0),
    (JUMP_IF_AT_LEAST, 0, 1, FIRST_NEWER_CALL),
    (RETURN, 0, 0, FAIL | errno.ENOSYS),
    (RETURN, 0, 0, ALLOW),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None, use_errno=True)
assert libc.prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
assert (libc.syscall(CLOSE_RANGE, 1000, 1000, 0), ctypes.get_errno()) == (-1, errno.ENOSYS)
os.execvp(sys.argv[1], sys.argv[1:])
