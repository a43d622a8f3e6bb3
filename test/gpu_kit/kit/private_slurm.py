"""The Slurm that the kit carries, with one node and one GPU. It shares no file, port or key with the site's."""

from __future__ import annotations

import os
import pwd
import socket
import time
from pathlib import Path
from typing import Callable

from .commands import KIT, Commands, OutOfTime
from .findings import Skip

SLURM = KIT / "slurm"
NODE = "kit"


def free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def configure(root: Path, logs: Path, config: Path, minor: int) -> None:
    if any(character in str(KIT) for character in " \t:#%\\\"'"):
        raise Skip(f"Slurm cannot load a plugin from {KIT}; move the kit to a path of letters and digits")
    try:
        admin = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        raise Skip(f"Slurm needs a name for user {os.getuid()}, and this machine has none") from None
    for directory in ("state", f"spool/{NODE}"):
        (root / directory).mkdir(parents=True)
    (root / "log").symlink_to(logs)
    # The gate finds the GPU by this name. Slurm wants a character device, and never opens it.
    (root / f"nvidia{minor}").symlink_to(os.devnull)
    port, node_port = free_ports()
    node = f"NodeName={NODE} NodeAddr=127.0.0.1 Port={node_port} CPUs=1 Gres=gpu:1"
    settings = {"host": socket.gethostname().split(".")[0], "port": port, "admin": admin, "tracking": "linuxproc"}
    files = {
        "slurm.conf": (SLURM / "slurm.conf.in").read_text().format(root=root, nodes=node, **settings)
        + f"GresTypes=gpu\nPluginDir={SLURM}/plugins\nProlog={SLURM}/prolog\nPrologFlags=Alloc\n",
        "cgroup.conf": (SLURM / "cgroup.conf").read_text(),
        "gres.conf": f"Name=gpu File={root}/nvidia{minor}\n",
        "plugstack.conf": f"required {KIT}/gpuenv/lib/gpuenv/spank_gpuenv.so config={config}\n",
    }
    for name, text in files.items():
        (root / name).write_text(text)
    (root / "munge.key").touch(mode=0o600)
    (root / "munge.key").write_bytes(os.urandom(128))


def start(commands: Commands, root: Path) -> None:
    """The daemons end with the stage, as all of its processes do."""
    environment = {"PATH": "/usr/bin:/bin", "SLURM_CONF": str(root / "slurm.conf")}
    daemons = {}

    def start_daemon(name: str, *options: object) -> None:
        daemons[name] = commands.start(name, [SLURM / "bin" / name, *options], environment)

    def wait_until(condition: Callable[[], bool]) -> None:
        while not condition():
            for name in (name for name, daemon in daemons.items() if daemon.poll() is not None):
                said = commands.read(f"{name}.err").strip().splitlines()[-1:]
                raise Skip(": ".join([f"the private {name} did not start", *said]))
            if commands.time_left() < 0:
                raise OutOfTime("the private Slurm did not start in time")
            time.sleep(0.05)

    files = {"key-file": "munge.key", "socket": "munge.sock", "pid-file": "munge.pid", "seed-file": "munge.seed"}
    start_daemon("munged", "-F", "--force", *(f"--{option}={root / file}" for option, file in files.items()))
    wait_until((root / "munge.sock").exists)
    start_daemon("slurmctld", "-D")
    start_daemon("slurmd", "-D", "-N", NODE, "-d", SLURM / "bin/slurmstepd")
    wait_until(lambda: commands.run("sinfo", [SLURM / "bin/sinfo", "-ho", "%t"], environment).output == "idle\n")
