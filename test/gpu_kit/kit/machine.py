"""Finds the driver, an NCCL, a torch and the GPUs that the kit may use."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping

from .commands import Commands, helper
from .findings import Failure, Skip

# Where container runtimes put the driver, often without telling the loader.
DRIVER_DIRECTORIES = ("/usr/local/nvidia/lib64", "/usr/local/nvidia/lib", "/run/nvidia/driver/usr/lib64")
NCCL = "libnccl.so.2"
NCCL_ON_LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1", "NCCL_NET": "Socket", "NCCL_RAS_ENABLE": "0"}
# gpuenv would read the site's slurm.conf, and the driver would write a cache into the user's home.
KEEP_TO_ITSELF = {"SLURM_CONF": os.devnull, "CUDA_CACHE_DISABLE": "1"}
# The kit may run inside a job of the site's Slurm, under a profile of the site's gpuenv.
OF_THE_SITE = ("SLURM", "_SLURM", "SRUN_", "SINFO_", "SPANK_", "PMI", "GPUENV_", "NCCL_", "LD_PRELOAD", "BASH_ENV")
FIND_TORCH = "import importlib.util as u; print(u.find_spec('torch').origin)"


@dataclass(frozen=True)
class Gpu:
    index: int
    minor: int
    name: str
    uuid: str
    serial: str
    is_persistent: bool
    obstacle: str  # Why the kit must leave it alone, if it must.


@dataclass(frozen=True)
class Torch:
    python: Path
    nccl: Path | None  # That of its wheel.


@dataclass(frozen=True)
class Machine:
    cuda: Path
    nvml: Path
    nccl: Path | None
    driver: str
    is_real: bool
    torch: Torch | None
    all_gpus: list[Gpu]
    gpus: list[Gpu]  # Those to test.

    def library_path(self) -> list[str]:
        directories = [file.parent for file in (self.cuda, self.nvml)]
        if self.nccl:
            # The system's directory may hold another driver, or another NCCL.
            directories.insert(2 if (self.nccl.parent / self.cuda.name).exists() else 0, self.nccl.parent)
        return [str(directory) for directory in dict.fromkeys(directories)]

    def environment(self, with_nccl: bool = True) -> dict[str, str]:
        """torch has an NCCL of its own, which may be newer."""
        first = self.library_path() if with_nccl else [str(self.cuda.parent), str(self.nvml.parent)]
        # Moving the system's directory to the front would displace the libraries of torch's wheels too.
        first = [directory for directory in first if not (Path(directory) / "libc.so.6").exists()]
        return {**own_environment(first), "CUDA_VISIBLE_DEVICES": ",".join(gpu.uuid for gpu in self.gpus)}

    def write_config(self, directory: Path, gate: Mapping[str, object], **more: object) -> Path:
        """A config whose gate keeps its history in `directory` too."""
        directory.mkdir(exist_ok=True)
        gate = {"library_path": self.library_path(), "state_dir": str(directory / "history"), **gate}
        config = directory / "gpuenv.json"
        config.write_text(json.dumps({"gate": gate, **more}))
        return config


def own_environment(first: list[str]) -> dict[str, str]:
    inherited = [entry for entry in os.environ.get("LD_LIBRARY_PATH", "").split(":") if entry]
    directories = [*first, *inherited, *filter(os.path.isdir, DRIVER_DIRECTORIES)]
    usable = [str(Path(directory).absolute()) for directory in directories if Path(directory).name != "stubs"]
    kept = {name: value for name, value in os.environ.items() if not name.startswith(OF_THE_SITE)}
    return {**kept, **NCCL_ON_LOOPBACK, **KEEP_TO_ITSELF, "LD_LIBRARY_PATH": ":".join(dict.fromkeys(usable))}


def find_torch(commands: Commands, python: str | None) -> Torch | None:
    names = [python] if python else [sys.executable, "python3", "python"]
    # Not resolved, since a venv's python is a link.
    for program in dict.fromkeys(Path(found).absolute() for found in map(shutil.which, names) if found):
        result = commands.run("torch", [program, "-c", FIND_TORCH])
        if result.status == 0 and result.output.strip().endswith("__init__.py"):
            nccl = Path(result.output.splitlines()[-1]).parent.parent / "nvidia/nccl/lib" / NCCL
            return Torch(program, nccl if nccl.exists() else None)
    return None


def find_machine(commands: Commands, options: argparse.Namespace) -> Machine:
    found = commands.run("survey", helper("survey")).report()
    torch = find_torch(commands, options.python)
    nccl = options.nccl / NCCL if options.nccl else found["nccl"] or (torch and torch.nccl)
    all_gpus = [Gpu(**gpu) for gpu in found["gpus"]]
    idle = [gpu for gpu in all_gpus if gpu.uuid in found["visible"] and not gpu.obstacle]
    return Machine(
        cuda=Path(found["cuda"]),
        nvml=Path(found["nvml"]),
        nccl=Path(nccl) if nccl else None,
        driver=found["driver"],
        is_real=found["is_real"],
        torch=torch,
        all_gpus=all_gpus,
        gpus=idle[: options.gpus],
    )


def require_idle_gpus(commands: Commands, machine: Machine) -> None:
    """A job may have started since the last stage. That stage's own memory can take a moment to come back."""
    if not machine.gpus:
        reasons = [f"GPU {gpu.index}: {gpu.obstacle or 'CUDA does not show it'}" for gpu in machine.all_gpus]
        raise Skip("no GPU is free; " + "; ".join(reasons))
    for pause in (0, 1, 2):
        time.sleep(min(pause, max(commands.time_left(), 0)))
        now = {gpu["uuid"]: gpu["obstacle"] for gpu in commands.run("gpus", helper("survey", "gpus")).report()["gpus"]}
        if lost := [gpu for gpu in machine.gpus if gpu.uuid not in now]:
            raise Failure(f"NVML no longer shows GPU {lost[0].index}")
        busy = [f"GPU {gpu.index} is no longer free: {now[gpu.uuid]}" for gpu in machine.gpus if now[gpu.uuid]]
        if not busy:
            return
    raise Skip(busy[0])
