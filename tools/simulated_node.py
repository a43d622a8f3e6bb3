"""A node's GPUs, simulated by the libraries in test/simgpu."""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from tools.files import BUILD, ROOT, write

LIBRARIES = ("libcuda.so.1", "libnvidia-ml.so.1", "libnccl.so.2")
KEYS = re.findall(r"(?m)^[a-z]\w+", (ROOT / "test/simgpu/settings.txt").read_text())


def uuid(gpu: int, mig_slice: int | None = None) -> str:
    kind, number = ("GPU", 0) if mig_slice is None else ("MIG", mig_slice + 1)
    return f"{kind}-5100{gpu:02x}{number:02x}-0000-4000-8000-00000000abcd"


def serial_number(gpu: int, serial: int = 0) -> str:
    """`serial` is the simulator's setting of that name. A round number would also turn up inside a measured time."""
    return str(1652837461000 + 100 * serial + gpu)


class SimulatedNode:
    """A directory with the libraries, the description of the GPUs, and a config that leads the gate to them."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.config = directory / "gpuenv.json"
        self.state = directory / "state"
        directory.mkdir(exist_ok=True)
        self.reset()

    def reset(self) -> None:
        """Four healthy GPUs with no history."""
        shutil.rmtree(self.state, ignore_errors=True)
        self.lose_spare_logbook()
        for library in LIBRARIES:
            (self.directory / library).unlink(missing_ok=True)
            shutil.copy(BUILD / "simgpu" / library, self.directory)
        self.describe({})
        self.configure()

    def lose_spare_logbook(self) -> None:
        """As a reboot does."""
        shutil.rmtree(f"/run/gpuenv{self.directory}", ignore_errors=True)

    def describe(self, settings: Mapping[str, object]) -> None:
        """The keys are explained in test/simgpu/machine.hpp and test/simgpu/settings.txt."""
        if unknown := [key for key in settings if re.sub(r"^(once |loaded )?(\d+\.)?", "", key) not in KEYS]:
            raise KeyError(f"the simulator has no setting {unknown}")
        write(self.directory / "machine.txt", "".join(f"{key} {value}\n" for key, value in settings.items()))
        (self.directory / "first").unlink(missing_ok=True)
        write(self.directory / "log", "").chmod(0o666)

    def configure(self, partitions: object = (), **gate: object) -> None:
        gate = {"library_path": self.directory, "state_dir": self.state} | gate
        write(self.config, json.dumps({"gate": gate, "partitions": partitions}, default=str))

    def log(self, kind: str) -> list[str]:
        """What the libraries noted under this word, such as the UUID for each "context"."""
        lines = (line.partition(" ") for line in (self.directory / "log").read_text().splitlines())
        return sorted(rest for word, _, rest in lines if word == kind)
