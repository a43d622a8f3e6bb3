"""Small container images, built from this machine's own programs."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from tools import deps
from tools.files import write
from tools.tiny_env import PYTHON

PROGRAMS = ("/bin/sh", "/usr/bin/env", "/bin/cat", "/usr/bin/make", "/bin/true")
# What NCCL and the manylinux wheels expect of any image.
LIBRARIES = ("libstdc++.so.6", "libm.so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0", "libutil.so.1", "libz.so.1")
SYSTEM_LIBRARIES = next(Path("/usr/lib").glob(f"{os.uname().machine}-linux-gnu"))


def apptainer() -> Path:
    return deps.dependency("apptainer") / "bin/apptainer"


def copy_with_libraries(files: Sequence[Path], root: Path) -> None:
    needs = subprocess.run(["ldd", *files], capture_output=True, text=True, check=False).stdout
    for file in {*files, *map(Path, re.findall(r"(/\S+) \(0x", needs))}:
        target = root / file.relative_to("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target)


def build_image(root: Path, variables: Mapping[str, object] | None = None, python: bool = False) -> Path:
    """A sandbox that both Apptainer and enroot can run. `variables` is the image's own environment."""
    own = {"PATH": "/usr/local/bin:/usr/bin:/bin", **(variables or {})}
    with tempfile.TemporaryDirectory() as work:
        exports = "".join(f"export {name}={value}\n" for name, value in own.items())
        recipe = write(Path(work, "image.def"), f"Bootstrap: scratch\n%environment\n{exports}")
        subprocess.run([apptainer(), "--silent", "build", "--sandbox", root, recipe], check=True, capture_output=True)
    copy_with_libraries([*map(Path, PROGRAMS), *(SYSTEM_LIBRARIES / name for name in LIBRARIES)], root)
    if python:
        library = Path(f"/usr/lib/python{PYTHON}")
        unused = shutil.ignore_patterns("test", "config-*", "ensurepip", "lib2to3", "pydoc_data")
        shutil.copytree(library, root / library.relative_to("/"), ignore=unused)
        copy_with_libraries([Path("/usr/bin/python3"), *library.glob("lib-dynload/*.so")], root)
    write(root / "etc/environment", "".join(f"{name}={value}\n" for name, value in own.items()))
    for name in ("passwd", "group", "hosts", "resolv.conf", "localtime"):
        write(root / "etc" / name, "")
    root.chmod(0o755)
    return root
