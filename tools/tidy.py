"""Runs clang-tidy, after a build, on each unit that has not passed it since it was last compiled.

The build compiles a unit again when a source, a header or a flag of it changes, so its object file stands for them all.
To check every unit again, delete build/tidy.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.files import BUILD, ROOT, write

CONFIG = ROOT / ".clang-tidy"
COMMAND = ["clang-tidy", "-p", str(BUILD), "--quiet", f"--config-file={CONFIG}"]


def objects_by_unit() -> dict[str, list[Path]]:
    """A unit is a whole target, as the build compiles it. The kernels come in through the simulator's."""
    units: dict[str, list[Path]] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        units.setdefault(entry["file"], []).append(Path(entry["directory"], words[words.index("-o") + 1]))
    return units


def passes(unit: str, objects: list[Path], rules: str) -> bool:
    stamp = BUILD / "tidy" / hashlib.sha256(unit.encode()).hexdigest()
    times = [file.stat().st_mtime_ns if file.exists() else None for file in objects]
    state = f"{unit}\n{times}\n{rules}"
    if None not in times and stamp.exists() and stamp.read_text() == state:
        return True
    result = subprocess.run([*COMMAND, unit], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    print(re.sub(r"(?m)^\d+ warnings? generated\.\n", "", result.stdout), end="", flush=True)
    if result.returncode == 0:
        write(stamp, state)
    return result.returncode == 0


def main() -> int:
    version = subprocess.run(["clang-tidy", "--version"], capture_output=True, text=True, check=True).stdout
    rules = f"{COMMAND}\n{version}{CONFIG.read_text()}"
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = [pool.submit(passes, unit, objects, rules) for unit, objects in objects_by_unit().items()]
        try:
            return 0 if all([result.result() for result in results]) else 1
        finally:
            pool.shutdown(cancel_futures=True)  # After Ctrl-C, no further unit starts.


if __name__ == "__main__":
    sys.exit(main())
