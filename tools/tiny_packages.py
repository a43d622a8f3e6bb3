"""Tiny wheels and conda packages, which the real pip, uv, conda and pixi install from a directory."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from tools import deps
from tools.files import write


def wheel(
    index: Path,
    name: str,
    version: str,
    files: Mapping[str, bytes],
    requires: Sequence[str] = (),
    extras: Sequence[str] = (),
) -> Path:
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += [f"Provides-Extra: {extra}" for extra in extras] + [f"Requires-Dist: {one}" for one in requires]
    content = {
        **files,
        f"{stem}.dist-info/METADATA": "\n".join(metadata).encode() + b"\n",
        f"{stem}.dist-info/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = f"{stem}.dist-info/RECORD,,\n"
    for path, data in content.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        record += f"{path},sha256={digest},{len(data)}\n"
    file = index / name / f"{stem}-py3-none-any.whl"
    file.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(file, "w") as archive:
        for path, data in {**content, f"{stem}.dist-info/RECORD": record.encode()}.items():
            archive.writestr(path, data)
    list_files(file.parent)
    return file


def list_files(directory: Path) -> None:
    """Makes the page of one package in an index."""
    names = [file.name for file in directory.iterdir() if file.suffix in (".whl", ".gz")]
    write(directory / "index.html", "".join(f'<a href="{quote(name)}">{name}</a>\n' for name in names))


def source_tree(directory: Path, built: Path) -> Path:
    """A project whose build gives the wheel `built`."""
    name, version = built.name.split("-")[:2]
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    write(directory / "pyproject.toml", f'{system}[project]\nname = "{name}"\nversion = "{version}"\n')
    copy = f"os.path.basename(shutil.copy({str(built)!r}, into))"
    write(directory / "backend.py", f"import os, shutil\ndef build_wheel(into, *_, **__): return {copy}\n")
    return directory


def source_archive(index: Path, tree: Path) -> None:
    """`tree` is named NAME-VERSION."""
    directory = index / tree.name.split("-")[0]
    with tarfile.open(directory / f"{tree.name}.tar.gz", "w:gz") as archive:
        archive.add(tree, tree.name)
    list_files(directory)


def conda_package(
    channel: Path,
    name: str,
    version: str,
    files: Mapping[str, bytes | Path],
    depends: Sequence[str] = (),
    build: str = "0",
) -> None:
    """A file that is given as a path becomes a link to it."""
    about = {"name": name, "version": version, "build": build, "build_number": 0, "depends": list(depends)}
    about["subdir"] = "linux-64"
    paths = [
        {"_path": path, "path_type": "softlink"}
        if isinstance(data, Path)
        else {"_path": path, "path_type": "hardlink", "size_in_bytes": len(data)}
        for path, data in files.items()
    ]
    info = {
        "info/index.json": json.dumps(about).encode(),
        "info/paths.json": json.dumps({"paths_version": 1, "paths": paths}).encode(),
    }
    file = channel / f"linux-64/{name}-{version}-{build}.tar.bz2"
    file.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(file, "w:bz2", compresslevel=1) as archive:
        for path, data in {**info, **files}.items():
            entry = tarfile.TarInfo(path)
            entry.mode = 0o755
            if isinstance(data, Path):
                # conda would copy the target of an absolute link.
                entry.type, entry.linkname = tarfile.SYMTYPE, "../" * 30 + str(data.relative_to("/"))
                archive.addfile(entry)
            else:
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
    packed = file.read_bytes()
    about |= {"size": len(packed), "md5": hashlib.md5(packed).hexdigest(), "sha256": hashlib.sha256(packed).hexdigest()}
    listing = file.with_name("repodata.json")
    packages = json.loads(listing.read_text())["packages"] if listing.exists() else {}
    write(listing, json.dumps({"info": {"subdir": "linux-64"}, "packages": packages | {file.name: about}}))
    write(channel / "noarch/repodata.json", json.dumps({"info": {"subdir": "noarch"}, "packages": {}}))


def conda_python(channel: Path) -> None:
    """A package "python" 3.11 with pip. It borrows the interpreter and the standard library of an installed one."""
    real = deps.dependency("installers")
    start = f'#!/bin/bash\nPYTHONHOME=${{0%/bin/*}} exec -a "$0" {real}/bin/python3.11 "$@"\n'.encode()
    files: dict[str, bytes | Path] = dict.fromkeys(("bin/python", "bin/python3", "bin/python3.11"), start)
    for entry in [*real.glob("lib/python3.11/*"), real / "lib/python3.11/site-packages/pip"]:
        if entry.name not in ("site-packages", "__pycache__"):
            files[str(entry.relative_to(real))] = entry
    conda_package(channel, "python", "3.11.0", files)
