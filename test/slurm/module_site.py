"""A site's software tree, with a module hierarchy, for the tests of what a default leaves to the job."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from test.support import modulefile
from tools import deps
from tools.files import write
from tools.stand_ins import conda_env, stand_in_gcc, stand_in_toolkit, venv
from tools.tiny_libraries import library, nccl


class ModuleSite:
    def __init__(self, root, module_init):
        self.root, self.module_init = root, module_init
        self.core = root / "modules/core"
        self.add_compilers()
        self.add_cuda()
        self.add_pythons()
        self.module("slurm", "setenv HAS_SLURM 1")
        self.module("autotools", self.program("autotools", "autoconf"))
        self.module("cmake/3.20", "conflict cmake", self.program("cmake-3.20", "cmake"))
        self.module("cmake/3.30", "conflict cmake", self.program("cmake-3.30", "cmake"), "setenv BUILD_JOBS 2")
        self.module("legacy/1", "conflict cudnn", self.program("legacy", "legacy"))
        self.module("intel/2024", "conflict gcc", self.program("intel", "icx"), "setenv CC icx", "setenv CXX icpx")
        self.module("pytorch/2.1", "depends-on cudnn/8", "depends-on python/3.10", "setenv TORCH_VERSION 2.1")
        self.module("gromacs/2023", "prereq cuda/11.8", self.program("gromacs", "gmx"))
        self.module("lammps/2024", "depends-on cuda/12.9", self.program("lammps", "lmp"))
        modulefile(root / "private", "cmake/3.20", self.program("own-cmake", "cmake"))
        width = "export LMOD_TERM_WIDTH=80"  # Or Lmod starts programs at each call, to ask the terminal.
        # What /etc/profile.d does at a login.
        self.login = write(root / "login.sh", f"{width}\n. {module_init}\nmodule use {self.core}\nmodule load slurm\n")
        self.init = write(root / "init.sh", f'[ -n "${{LOADEDMODULES-}}" ] || . {self.login}\n. {module_init}\n')

    def module(self, name, *lines):
        modulefile(self.core, name, *lines)

    def program(self, package, name):
        write(self.root / package / "bin" / name, "#!/bin/sh\n", True)
        return f"prepend-path PATH {self.root / package}/bin"

    def add_compilers(self):
        for major in (11, 12, 13):
            stand_in_gcc(self.root / f"gcc-{major}/bin", f"{major}.1.0")
            for_gcc = self.root / f"modules/gcc-{major}"
            self.module(
                f"gcc/{major}",
                "conflict gcc",
                f"prepend-path PATH {self.root}/gcc-{major}/bin",
                f"prepend-path MODULEPATH {for_gcc}",
            )
            modulefile(for_gcc, "openmpi/4", self.program(f"openmpi-gcc-{major}", "mpicc"))
            modulefile(for_gcc, "hdf5/1.14", "depends-on openmpi/4", self.program(f"hdf5-gcc-{major}", "h5cc"))

    def add_cuda(self):
        for release in ("11.8", "12.4", "12.9"):
            root = stand_in_toolkit(self.root / f"cuda-{release}", release)
            (root / "nvvm/libdevice").mkdir(parents=True)
            library(root / f"lib64/libcudart.so.{release[:2]}")
            lines = ["conflict cuda", f"prepend-path PATH {root}/bin", f"prepend-path LD_LIBRARY_PATH {root}/lib64"]
            self.module(f"cuda/{release}", *lines, *([] if release == "12.4" else [f"setenv CUDA_HOME {root}"]))
            # As EasyBuild and Spack name them, with no word about each other.
            self.module(f"CUDA/{release}", *lines[1:], f"setenv CUDA_ROOT {root}")
            self.module(f"cuda-{release}.0-gcc-8.3.0-wi4om6a", *lines[1:])
        for major, release in ((8, "11.8"), (9, "12.9")):
            directory = library(self.root / f"cudnn-{major}/lib/libcudnn.so.{major}").parent
            self.module(
                f"cudnn/{major}",
                "conflict cudnn",
                f"depends-on cuda/{release}",
                f"prepend-path LD_LIBRARY_PATH {directory}",
            )
        self.module("nccl/2.21", f"prepend-path LD_LIBRARY_PATH {nccl(self.root / 'nccl/lib').parent}")

    def add_pythons(self):
        for release in ("3.10", "3.12"):
            home = self.root / f"python-{release}"
            lines = [self.program(home.name, "python"), *([f"setenv PYTHONHOME {home}"] if release == "3.12" else [])]
            self.module(f"python/{release}", "conflict python", *lines)
        venv(self.root / "venv")
        venv(self.root / "site-venv")
        write(conda_env(self.root / "conda-env") / "conda-meta/history", "")
        self.conda = deps.dependency("conda") / "etc/profile.d/conda.sh"

    def default(self, kind):
        """Two ways to describe much the same stack."""
        plain = {"env": {"set": {"MARK": "1"}}}
        if kind == "modules":
            load = ["gcc/12", "openmpi/4", "cuda/12.9", "cudnn/9", "nccl/2.21", "cmake/3.30", "python/3.12"]
            return {"modules": {"init": self.init, "use": self.core, "load": load}, **plain}
        return {
            "cuda": self.root / "cuda-12.9",
            "host_compiler": self.root / "gcc-12/bin/g++",
            "cudnn": self.root / "cudnn-9",
            "nccl": self.root / "nccl",
            "python": self.root / "site-venv",
            **plain,
        }


@contextmanager
def module_site(installation, system):
    """In a directory that the job's user owns."""
    with tempfile.TemporaryDirectory(dir=installation.root) as root:
        os.chown(root, installation.user.pw_uid, installation.user.pw_gid)
        Path(root).chmod(0o755)
        yield ModuleSite(Path(root), deps.module_init(system))
