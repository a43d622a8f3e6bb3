"""Tiny libraries with the real ones' SONAMEs, search paths and symbols."""

import functools
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tools import deps
from tools.files import write
from tools.stand_ins import stand_in_toolkit

OLD_NCCL = ["ncclAllReduce"]
NEW_NCCL = ["ncclAllReduce", "ncclCommRegister"]
# From NCCL's source, by the first minor release that has them.
NET_VERSIONS = {
    0: (4, 4),
    12: (4, 5),
    13: (4, 6),
    19: (5, 7),
    20: (5, 8),
    24: (5, 9),
    26: (6, 10),
    28: (6, 11),
    30: (6, 12),
}
# By all that went into it. Hundreds of tests want the same dozen libraries.
compiled: dict[object, bytes] = {}


@functools.cache
def fatbin(*codes: str) -> bytes:
    """Real GPU code, for targets such as "sm_80" and "compute_80"."""
    targets = [f"-gencode=arch=compute_{code.split('_')[1]},code={code}" for code in codes]
    with tempfile.TemporaryDirectory() as directory:
        write(Path(directory, "k.cu"), "__global__ void add(int* x) { *x += 1; }")
        nvcc = deps.dependency("cuda-12.9") / "bin/nvcc"
        subprocess.run(
            [nvcc, "-fatbin", deps.NVCC_FLAG, "-Wno-deprecated-gpu-targets", *targets, "k.cu"],
            cwd=directory,
            check=True,
        )
        return Path(directory, "k.fatbin").read_bytes()


def library(
    path: Path,
    defines: Sequence[str] = (),
    uses: Sequence[str] = (),
    needs: Sequence[Path | str] = (),
    rpath: str = "",
    runpath: str = "",
    source: str = "",
    gpu: Sequence[str] = (),
    version: str = "",
) -> Path:
    """`needs` holds libraries to link with, or bare names. `version` is the symbol version of all that it defines."""
    path.parent.mkdir(parents=True, exist_ok=True)
    source += "".join(f"void {name}(void) {{}}\n" for name in defines)
    source += "".join(f"void {name}(void); void (*use_{name})(void) = {name};\n" for name in uses)
    recipe = (path.name, source, tuple(map(identity, needs)), rpath, runpath, tuple(gpu), version)
    path.unlink(missing_ok=True)
    if recipe in compiled:
        path.write_bytes(compiled[recipe])
        path.chmod(0o755)
        return path
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        command: list[str | Path] = [
            "cc",
            "-shared",
            "-fPIC",
            "-xc",
            "-",
            "-xnone",
            "-o",
            path,
            f"-Wl,-soname,{path.name},--no-as-needed",
        ]
        command += [need if isinstance(need, Path) else library(directory / need) for need in needs]
        if rpath or runpath:
            command += [f"-Wl,--{'disable' if rpath else 'enable'}-new-dtags,-rpath,{rpath or runpath}"]
        if version:
            command += [f"-Wl,--version-script,{write(directory / 'map', version + ' { global: *; };')}"]
        if gpu:
            (directory / "code").write_bytes(fatbin(*gpu))
            source += f'__asm__(".pushsection .nv_fatbin,\\"a\\"\\n.incbin \\"{directory}/code\\"\\n.popsection");\n'
        subprocess.run(command, input=source, text=True, check=True)
    compiled[recipe] = path.read_bytes()
    return path


def identity(need: Path | str) -> object:
    """A library from here has a SONAME, so its place does not matter to a link. Any other file equals nothing."""
    if isinstance(need, str):
        return need
    content = need.read_bytes()
    return content if content in compiled.values() else object()


def nccl(
    directory: Path, banner: str | None = "2.21.5+cuda12.4", defines: Sequence[str] = NEW_NCCL, **options: Any
) -> Path:
    text = f'const char banner[] = "NCCL version {banner}";\n' if banner else ""
    for version in net_versions(banner) if banner else []:
        text += f'const char net_{version}[] = "ncclNetPlugin_v{version}";\n'
    return library(directory / "libnccl.so.2", defines, source=text, **options)


def net_versions(release: str) -> range:
    """The versions of the network plugin's interface that a release of NCCL looks up."""
    oldest, newest = NET_VERSIONS[max(minor for minor in NET_VERSIONS if minor <= int(release.split(".")[1]))]
    return range(oldest, newest + 1)


def plugin_with_versions(path: Path, *versions: int, **options: Any) -> Path:
    """The real NCCL loads it, and reads the name that its table starts with."""
    tables = "".join(f'const char* ncclNetPlugin_v{version}[64] = {{"Tiny"}};\n' for version in versions)
    return library(path, source=tables, **options)


def toolkit(root: Path, release: str, parts: Sequence[str] = ("nvJitLink", "cublasLt")) -> Path:
    """A stand-in whose libraries are older than the wheels'."""
    stand_in_toolkit(root, release)
    for part in parts:
        library(
            root / "lib64" / ("libcudnn_ops.so.9" if part == "cudnn_ops" else f"lib{part}.so.12"), [f"{part}Create"]
        )
    return root
