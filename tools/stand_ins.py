"""Stand-ins for compilers that cannot be installed, and empty Python environments."""

import subprocess
from pathlib import Path

from tools.files import write


def stand_in_toolkit(root: Path, release: str, gcc_test: str = "__GNUC__ > 99") -> Path:
    """For a toolkit that cannot be installed: NVIDIA's layout, version text and gcc limit, but no compiler."""
    write(root / "bin/nvcc", f"#!/bin/sh\necho 'Cuda compilation tools, release {release}, V{release}.0'\n", True)
    write(root / "include/host_config.h", f"#if {gcc_test}\n#error unsupported GNU version\n#endif\n")
    (root / "lib64/stubs").mkdir(parents=True)
    return root


def stand_in_gcc(directory: Path, version: str) -> Path:
    """A gcc that gives this version, and leaves all else to the real one."""
    for name in ("gcc", "g++"):
        script = f'#!/bin/sh\ncase $1 in -dump*version) echo {version} ;; *) exec /usr/bin/{name} "$@" ;; esac\n'
        write(directory / name, script, True)
    return directory / "g++"


def venv(prefix: Path) -> Path:
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", prefix], check=True)
    return prefix


def conda_env(prefix: Path) -> Path:
    (prefix / "conda-meta").mkdir(parents=True)
    (prefix / "bin").mkdir(exist_ok=True)
    (prefix / "bin/python").symlink_to("/usr/bin/python3")
    return prefix
