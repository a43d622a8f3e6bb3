"""Python environments with tiny stand-ins for torch, JAX, TensorFlow and CuPy, which Python can really import."""

import platform
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from tools.files import write
from tools.stand_ins import conda_env, venv
from tools.tiny_libraries import NEW_NCCL, OLD_NCCL, library, nccl

PYTHON = subprocess.check_output(
    ["/usr/bin/python3", "-c", "import sys; print('%d.%d' % sys.version_info[:2])"], text=True
).strip()
TAG = f"cpython-{PYTHON.replace('.', '')}-{platform.machine()}-linux-gnu"


class TinyEnv:
    """A venv, or a conda environment, to put packages into."""

    def __init__(self, prefix: Path, conda: bool = False) -> None:
        self.prefix = conda_env(prefix) if conda else venv(prefix)
        self.python = prefix / "bin/python"
        self.site = prefix / f"lib/python{PYTHON}/site-packages"
        self.site.mkdir(parents=True, exist_ok=True)
        self.variables = {"CONDA_PREFIX" if conda else "VIRTUAL_ENV": prefix, "PATH": f"{prefix}/bin:/usr/bin:/bin"}

    def wheel(self, name: str) -> Path:
        return self.site / "nvidia" / name / "lib"

    def record(self, name: str, version: str, *files: Path) -> None:
        lines = "".join(f"{file.relative_to(self.site)},sha256={name}{version},1\n" for file in files)
        write(self.site / f"{name.replace('-', '_')}-{version}.dist-info/RECORD", lines)

    def add_nvidia_wheels(self, major: str = "12") -> list[Path]:
        jit = library(self.wheel("nvjitlink") / "libnvJitLink.so.12", ["nvJitLinkCreate", "__nvJitLinkComplete_12_4"])
        lt = library(self.wheel("cublas") / "libcublasLt.so.12", ["cublasLtCreate"])
        library(self.wheel("cudnn") / "libcudnn_ops.so.9", ["cudnn_opsCreate"])
        opener = '#include <dlfcn.h>\nint cudnnCreate(void) { return dlopen("libcudnn_ops.so.9", RTLD_NOW) != 0; }\n'
        self.nccl = nccl(self.wheel("nccl"), f"2.20.5+cuda{major}.4")
        self.record(f"nvidia-nccl-cu{major}", "2.20.5", self.nccl)
        return [
            library(self.wheel("cuda_runtime") / ("libcudart.so.11.0" if major == "11" else f"libcudart.so.{major}")),
            library(
                self.wheel("cusparse") / "libcusparse.so.12",
                uses=["__nvJitLinkComplete_12_4"],
                needs=[jit],
                runpath="$ORIGIN/../../nvjitlink/lib",
            ),
            library(self.wheel("cublas") / "libcublas.so.12", uses=["cublasLtCreate"], needs=[lt], runpath="$ORIGIN"),
            library(self.wheel("cudnn") / "libcudnn.so.9", source=opener, runpath="$ORIGIN"),
            self.nccl,
        ]

    def add_torch(
        self,
        version: str = "2.5.1",
        cuda: str = "12.4",
        style: str = "rpath",
        gpu: Sequence[str] = (),
        exports: Sequence[str] = (),
    ) -> Self:
        """`style` is how it finds NCCL: "rpath", "runpath", "absolute", or "static"."""
        wheels = self.add_nvidia_wheels(cuda.split(".")[0])
        directories = ":".join([*(f"$ORIGIN/../../{file.parent.relative_to(self.site)}" for file in wheels), "$ORIGIN"])
        search: dict[str, Any] = {"runpath" if style == "runpath" else "rpath": directories}
        lib = self.site / "torch/lib"
        library(lib / "libtorch_global_deps.so", needs=wheels[:1], **search)
        c10 = library(lib / "libc10.so", exports)
        if style == "static":
            kernels = library(lib / "libtorch_cuda.so", NEW_NCCL, needs=[*wheels[:-1], c10], **search)
        else:
            kernels = library(lib / "libtorch_cuda.so", uses=NEW_NCCL, needs=[*wheels, c10], gpu=gpu, **search)
        module = library(self.site / f"torch/_C.{TAG}.so", needs=[kernels], rpath="$ORIGIN/lib")
        opened = [lib / "libtorch_global_deps.so", *([self.nccl] if style == "absolute" else []), module]
        self.package("torch", *opened)
        write(
            self.site / "torch/version.py",
            f"__all__ = ['__version__', 'cuda']\n__version__ = '{version}'\ncuda: 'str' = '{cuda}'\n",
        )
        self.record("torch", version, kernels)
        return self

    def add_jax(self, tools: bool = True, looks_up: Sequence[str] = ()) -> Self:
        """It has the names of NCCL's functions as text, and does not link them."""
        wheels = self.add_nvidia_wheels()
        directories = ":".join(f"$ORIGIN/../../{file.parent.relative_to(self.site)}" for file in wheels)
        names = "".join(f'const char* name_{name} = "{name}";\n' for name in looks_up)
        plugin = library(self.site / "jax_plugins/xla_cuda12/xla_cuda_plugin.so", rpath=directories, source=names)
        self.package("jax", plugin, self.nccl)
        self.record("jaxlib", "0.6.2")
        for name in ["bin/ptxas", "nvvm/libdevice/libdevice.10.bc"] if tools else []:
            write(self.site / "nvidia/cuda_nvcc" / name, "", True)
        return self

    def add_cupy(self) -> Self:
        """Its NCCL module has no search path of its own."""
        module = library(self.site / f"cupy_backends/cuda/libs/nccl.{TAG}.so", uses=OLD_NCCL, needs=["libnccl.so.2"])
        self.package("cupy", module)
        self.record("cupy-cuda12x", "13.3.0", module)
        return self

    def add_tensorflow(self) -> Self:
        """It opens NCCL by name, when first asked to."""
        self.add_nvidia_wheels()
        opener = '#include <dlfcn.h>\nint use_nccl(void) { return dlopen("libnccl.so.2", RTLD_NOW) != 0; }\n'
        core = library(
            self.site / "tensorflow/libtensorflow_framework.so.2", source=opener, runpath="$ORIGIN/../nvidia/nccl/lib"
        )
        write(self.site / "tensorflow/__init__.py", f"import ctypes\nassert ctypes.CDLL('{core}').use_nccl()\n")
        return self

    def package(self, name: str, *opened: Path) -> None:
        write(
            self.site / name / "__init__.py", "import ctypes\n" + "".join(f"ctypes.CDLL('{file}')\n" for file in opened)
        )

    def break_nccl(self) -> Self:
        """As when an old wheel is installed over torch's."""
        self.record("nvidia-nccl-cu11", "2.14.3", nccl(self.wheel("nccl"), "2.14.3+cuda11.7", OLD_NCCL))
        return self
