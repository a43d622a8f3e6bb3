"""Builders and assertions that several test files share."""

import os
import pty
import re
import subprocess
from pathlib import Path

from tools.files import write

KERNEL = "__global__ void add(int* x) { *x += 1; }\nint main() { return 0; }\n"
# What prints the mark of a profile from `marked`: as a command, and as words in a script.
SHOW = ["sh", "-c", "echo ${MARK-none}"]
STEP = "sh -c 'echo ${MARK-none}'"
# Up to 2.21, NCCL opens its network plugin in this call, which needs no GPU.
START_NCCL = "import torch, ctypes; ctypes.CDLL('libnccl.so.2').ncclGetUniqueId(ctypes.create_string_buffer(128))"
PRINT_MAPS = (
    "print(*sorted({line.split(None, 5)[-1].strip() for line in open('/proc/self/maps') if '/' in line}), sep='\\n')"
)
# The time limit in a test of a hang. The healthy work around the hang must fit into it, however busy the machine is.
HANG_LIMIT_S = 10


class Like:
    """It equals each text that fits the pattern, in which "..." stands for any words."""

    def __init__(self, pattern):
        self.pattern = pattern

    def __eq__(self, text):
        return bool(re.fullmatch(".*".join(map(re.escape, self.pattern.split("..."))), text, re.DOTALL))

    def __repr__(self):
        return f"Like({self.pattern!r})"


def output(result):
    """The output of a command that must have succeeded."""
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def output_of(*command, **options):
    """Runs a command as whoever runs the tests."""
    return output(subprocess.run(command, capture_output=True, text=True, **options))


def on_terminal(site, *command, env=None):
    """What a command prints on a terminal, as the job's user."""
    terminal, far_side = pty.openpty()
    with os.fdopen(terminal, "rb", 0) as screen, os.fdopen(far_side):
        subprocess.run(command, stdin=far_side, stdout=far_side, stderr=far_side, timeout=60, **site.as_user(env))
        return screen.read(65536).decode()


def for_another_processor(library):
    """The bytes of an ELF file, marked as being for POWER."""
    return library[:18] + b"\x15\x00" + library[20:]


def truncated(file):
    file.write_bytes(file.read_bytes()[:5000])
    return file


def mapped(text: str, name: str) -> list[Path]:
    """The files of one library in the output of PRINT_MAPS."""
    return [Path(line) for line in text.splitlines() if Path(line).name.startswith(name)]


def environment(result):
    """The variables that `env -0` printed."""
    return dict(entry.split("=", 1) for entry in output(result).split("\0") if entry)


def assert_refused(result, *phrases):
    """The job, whose command prints "started", failed before that and said why."""
    assert result.returncode != 0
    assert "started" not in result.stdout
    for phrase in phrases:
        assert phrase in result.stderr


def marked(*names):
    """Profiles that each set MARK to their name, and put a directory of that name on PATH."""
    return {name: {"env": {"set": {"MARK": name}, "prepend": {"PATH": [f"/opt/{name}"]}}} for name in names}


def modulefile(directory, name, *lines):
    """In Tcl, which both module systems read."""
    return write(directory / name, "\n".join(["#%Module", *lines, ""]))


def processes_mentioning(text):
    """The command lines of live processes that hold `text`."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            command = (process / "cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace")
        except OSError:
            continue
        if text in command:
            found.append(command)
    return found
