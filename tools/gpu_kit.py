"""Assembles the GPU kit's folder from a build and this machine's Slurm. docs/gpu-kit.md describes the kit."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from tools.cluster import SLURM_CONF, slurm_release
from tools.files import BUILD, ROOT, write

SOURCES = ROOT / "test/gpu_kit"
SLURM_PROGRAMS = ("munged", "slurmctld", "slurmd", "slurmstepd", "srun", "sinfo", "squeue", "scontrol")
# Those that the kit's slurm.conf names or gets by default. Each release has only some of them.
SLURM_PLUGINS = (
    "*_none *_munge *_default cgroup_v1 gpu_generic gres_gpu hash_k12 launch_slurm mpi_pmi2 prep_script priority_basic "
    "priority_multifactor proctrack_linuxproc sched_backfill select_cons_* select_linear select_cray_aries "
    "switch_cray_aries"
)
# By pthread_cancel, and by the modules that look up users. The other machine's would not match the carried libc.
LOADED_LATER = ("libgcc_s.so.1", "libdl.so.2", "libpthread.so.0", "librt.so.1")
OF_GLIBC = re.compile(r"ld-linux.*|lib(c|m|dl|rt|pthread)\.so\.\d+")
UNUSED = ("include", "share", "lib/cmake", "lib/pkgconfig", "lib/gpuenv/plugin-parts")


def output_of(*command: str | Path, **variables: str) -> str:
    return subprocess.run(command, env=os.environ | variables, check=True, capture_output=True, text=True).stdout


def libraries_of(files: Iterable[Path], search: Sequence[Path] = ()) -> set[Path]:
    """All that they load at their start, with the loader."""
    listing = output_of("ldd", *files, LD_LIBRARY_PATH=":".join(map(str, search)))
    if missing := re.findall(r"(\S+) => not found", listing):
        raise RuntimeError(f"the kit needs {', '.join(missing)}, which the loader does not find")
    return {Path(file) for file in re.findall(r"(/\S+) \(0x", listing)}


def copy_into(directory: Path, files: Iterable[Path]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copy(file, directory)


def add_gpuenv(prefix: Path, search: Sequence[Path]) -> None:
    output_of("cmake", "--install", BUILD, "--prefix", prefix, "--strip")
    for directory in UNUSED:
        shutil.rmtree(prefix / directory)
    # A bare container has no libelf.
    needed = libraries_of([prefix / "bin/gpuenv"], search)
    copy_into(
        prefix / "lib", (file for file in needed if not OF_GLIBC.fullmatch(file.name) and prefix not in file.parents)
    )
    (prefix / "lib/gpuenv/slurm").symlink_to("../../../slurm")  # Where the gate looks for Slurm's commands.


def add_slurm(slurm: Path, spank_plugin: Path) -> None:
    """With this machine's libc, since the GPU's machine may have an older one."""
    programs = [Path(shutil.which(name) or name) for name in SLURM_PROGRAMS]
    plugin_directory = next(file for file in libraries_of(programs) if file.name == "libslurmfull.so").parent
    plugins = {file for pattern in SLURM_PLUGINS.split() for file in plugin_directory.glob(f"{pattern}.so")}
    only_loopback = BUILD / "test/gpu_kit/only_loopback.so"
    libraries = libraries_of([*programs, *plugins, spank_plugin, only_loopback])
    libc = next(file for file in libraries if file.name == "libc.so.6")
    copy_into(slurm / "programs", programs)
    copy_into(slurm / "plugins", plugins)
    copy_into(slurm / "lib", [*libraries, only_loopback, *map(libc.with_name, LOADED_LATER)])
    next(slurm.glob("lib/ld-linux*")).rename(slurm / "lib/ld.so")
    (slurm / "bin").mkdir()
    for name in SLURM_PROGRAMS:
        shutil.copy(BUILD / "test/gpu_kit/slurm_launcher", slurm / "bin" / name)
    shutil.copy(SOURCES / "slurm/prolog", slurm)
    write(slurm / "slurm.conf.in", SLURM_CONF)
    # The plugin for cgroup v2 would ask systemd for the scope of the site's own slurmd. That for v1 does nothing.
    write(slurm / "cgroup.conf", f"CgroupPlugin={'cgroup/v1' if slurm_release() < (24, 5) else 'disabled'}\n")


def version(gpuenv: Path) -> str:
    commit = subprocess.run(["git", "-C", ROOT, "describe", "--always", "--dirty"], capture_output=True, text=True)
    return f"{output_of(gpuenv, '--version').splitlines()[0]} {commit.stdout}".strip()


def assemble(kit: Path, search: Sequence[Path] = ()) -> Path:
    """`search` has the libraries that the build was linked against, if they are not this machine's."""
    shutil.rmtree(kit, ignore_errors=True)
    shutil.copytree(SOURCES / "kit", kit / "kit", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(SOURCES / "run.py", kit / "run")
    shutil.copy(ROOT / "docs/gpu-kit.md", kit / "README.md")
    shutil.copy(ROOT / "LICENSE", kit)
    add_gpuenv(kit / "gpuenv", search)
    add_slurm(kit / "slurm", kit / "gpuenv/lib/gpuenv/spank_gpuenv.so")
    write(kit / "version", version(kit / "gpuenv/bin/gpuenv") + "\n")
    return kit


def megabytes(kit: Path) -> float:
    return sum(file.lstat().st_size for file in kit.rglob("*")) / 1e6


if __name__ == "__main__":
    folder = assemble(Path(sys.argv[1]).absolute(), [Path(directory) for directory in sys.argv[2:]])
    print(f"{sys.argv[1]}: {megabytes(folder):.1f} MB. Copy it to a machine with a GPU, and start `run` in it.")
