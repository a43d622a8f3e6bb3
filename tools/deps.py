"""Real toolkits, libraries and module systems from PyPI and conda-forge, each installed on first use."""

import asyncio
import fcntl
import multiprocessing
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tools.files import write


@dataclass(frozen=True)
class Conda:
    """A conda environment."""

    packages: str
    glibc: str = ""  # The oldest that its programs must run on, if it is not this machine's.
    source = "conda-forge"

    def install(self, prefix: Path) -> None:
        # rattler's threads can crash Python as it shuts down. A forked child exits without shutting Python down.
        child = multiprocessing.get_context("fork").Process(target=self.install_in_this_process, args=(prefix,))
        child.start()
        child.join()
        if child.exitcode != 0:
            raise RuntimeError(f"installing {self.packages} from {self.source} failed with status {child.exitcode}")

    def install_in_this_process(self, prefix: Path) -> None:
        import rattler

        async def solve_and_install() -> None:
            downloads = prefix.parent / "downloads"
            gateway = rattler.Gateway(cache_dir=downloads / "index")
            os.environ["CONDA_OVERRIDE_CUDA"] = "12.4"  # Without a GPU, conda would choose CPU builds.
            if self.glibc:
                os.environ["CONDA_OVERRIDE_GLIBC"] = self.glibc
            machine = rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides.from_env())
            plan = await rattler.solve(["conda-forge"], self.packages.split(), gateway, virtual_packages=machine)
            await rattler.install(plan, target_prefix=prefix, cache_dir=downloads, show_progress=False)

        asyncio.run(solve_and_install())


@dataclass(frozen=True)
class Debs:
    """Debian's packages and all that they need, unpacked. This machine's dpkg is not told."""

    packages: str
    architecture: str = ""  # If it is not this machine's.
    source = "Debian"

    def install(self, prefix: Path) -> None:
        state = prefix / "apt"
        for directory in ("lists/partial", "archives/partial"):
            (state / directory).mkdir(parents=True)
        settings: dict[str, object] = {
            "Dir::State": state,
            "Dir::State::status": write(state / "status", ""),
            "Dir::Cache": state,
        }
        if self.architecture:
            settings |= dict.fromkeys(("APT::Architecture", "APT::Architectures"), self.architecture)
        apt = ["apt-get", "-qq", *(f"--option={name}={value}" for name, value in settings.items())]
        download = ["install", "--download-only", "--no-install-recommends", *self.packages.split()]
        for step in (["update"], download):
            subprocess.run([*apt, *step], check=True, stdout=sys.stderr)
        for package in state.glob("archives/*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, prefix], check=True)
        shutil.rmtree(state)


@dataclass(frozen=True)
class Debian:
    """The root directory of a small Debian. Making it needs root."""

    packages: str
    release: str
    source = "Debian"

    def install(self, prefix: Path) -> None:
        options = ["--variant=minbase", "--include=" + ",".join(self.packages.split())]
        subprocess.run(["debootstrap", *options, self.release, prefix], check=True, stdout=subprocess.DEVNULL)
        prefix.chmod(0o700)  # It has setuid programs, which nobody updates.


@dataclass(frozen=True)
class Wheels:
    """Wheels unpacked into one directory, without their dependencies."""

    packages: str
    source = "PyPI"

    def install(self, prefix: Path) -> None:
        pip(Path(sys.executable), "--no-deps", "--target", str(prefix), *self.packages.split())


@dataclass(frozen=True)
class Venv:
    """A virtual environment. Each " then " starts another `pip install`, over what is there."""

    packages: str
    source = "PyPI"

    def install(self, prefix: Path) -> None:
        subprocess.run(["/usr/bin/python3", "-m", "venv", prefix], check=True)
        for step in self.packages.split(" then "):
            pip(prefix / "bin/python", *step.split())


@dataclass(frozen=True)
class UvVenv:
    """A virtual environment whose files are hard links into one cache, so that equal wheels take their space once."""

    packages: str
    like: str = ""  # Another environment, whose versions are taken where both have a package.
    source = "PyPI"

    def install(self, prefix: Path) -> None:
        subprocess.run(["uv", "venv", "-q", "--python", "/usr/bin/python3", prefix], env=uv_environment(), check=True)
        pins = installed_pins(dependency(self.like)) if self.like else {}
        constraints = write(prefix / "constraints.txt", "\n".join(pins.values()))
        uv_pip(prefix, "install", "--constraints", str(constraints), *self.packages.split())


def installed_pins(venv: Path) -> dict[str, str]:
    """By package, such as {"torch": "torch==2.5.1"}."""
    packages = (info.stem.split("-") for info in venv.glob("lib/*/site-packages/*.dist-info"))
    return {name: f"{name}=={version}" for name, version in packages}


def uv_environment() -> dict[str, str]:
    """Without this machine's own toolkit."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("CUDA", "LD_"))}
    path = f"{dependency('recipe-tools')}/bin:/usr/bin:/bin"
    return kept | {"PATH": path, "UV_CACHE_DIR": f"{os.environ['GPUENV_OWN_CACHE']}/uv-downloads"}


def uv_pip(prefix: Path, *arguments: str) -> None:
    subprocess.run(["uv", "pip", *arguments, "-q", "--python", prefix], env=uv_environment(), check=True)


def pip(python: Path, *arguments: str) -> None:
    command = [str(python), "-m", "pip", "install", "--quiet", "--no-cache-dir", *arguments]
    subprocess.run(command, check=True, stdout=sys.stderr)


NVCC = "cuda-nvcc-impl cuda-cudart-dev cuda-driver-dev"

DEPENDENCIES: dict[str, Conda | Debs | Debian | Wheels | Venv | UvVenv] = {
    "cuda-12.4": Conda(f"cuda-version=12.4 {NVCC}", glibc="2.28"),
    "cuda-12.9": Conda(f"cuda-version=12.9 {NVCC} cuda-nvml-dev cuda-cuobjdump cuda-nvdisasm"),
    "cuda-13.0": Wheels(
        "nvidia-cuda-nvcc==13.0.88 nvidia-cuda-crt==13.0.88 nvidia-nvvm==13.0.88 nvidia-cuda-runtime==13.0.96 "
        "nvidia-cuda-cccl==13.0.85 nvidia-nvml-dev==13.0.87"
    ),
    "nccl-2.21": Wheels("nvidia-nccl-cu12==2.21.5"),
    "lmod": Conda("lmod=8.7", glibc="2.28"),
    "environment-modules": Conda("environment-modules=5", glibc="2.28"),
    "slurm-22.05": Conda("slurm=22.05", glibc="2.28"),  # Also for scrontab, which Debian 12 leaves out.
    "apptainer": Conda("apptainer=1.4"),
    "prometheus": Debs("prometheus"),  # For promtool. Installing the package would start a server.
    # An environment with a toolchain of its own, and conda to activate it.
    "conda": Conda("conda", glibc="2.28"),
    "conda-toolchain": Conda("python=3.11 cuda-version=12.9 cuda-nvcc cuda-cudart-dev gxx_linux-64=14"),
    "installers": Conda("python=3.11 pip setuptools uv pixi ninja", glibc="2.28"),
    # What the packages are built with. The libraries of headers serve both processors.
    "compiler-x86_64": Conda("gxx_impl_linux-64=14.3 sysroot_linux-64=2.28"),
    "compiler-aarch64": Conda("gxx_impl_linux-aarch64=14.3 sysroot_linux-aarch64=2.28"),
    "headers": Conda("fmt=10.2 nlohmann_json=3.11 cli11=2.4 catch2=2.13"),
    "libelf-x86_64": Conda("elfutils=0.176", glibc="2.28"),
    "libelf-aarch64": Debs("libelf-dev", "arm64"),
    # The releases that RHEL 8 has, or the nearest, for `./run test --packages`.
    "glibc-2.17": Conda("sysroot_linux-64=2.17"),
    "gcc-8": Conda("gxx_impl_linux-64=8.5 sysroot_linux-64=2.28", glibc="2.28"),
    "binutils-2.31": Conda("binutils_impl_linux-64=2.31.1", glibc="2.28"),
    "base-system": Conda("python=3.11 bash=4.4 coreutils findutils gawk grep sed util-linux", glibc="2.28"),
    "slurm-aarch64": Debs("slurm-client libslurm-dev", "arm64"),  # For `./run test --aarch64`.
    # Another distribution, with another Slurm release.
    "debian-13": Debian("slurmctld slurmd slurm-client libslurm-dev munge procps python3 libelf1t64", "trixie"),
    # The rest are large, and only for `./run test --wheels` and parts of the benchmark.
    "cuda-12.2": Conda(f"cuda-version=12.2 {NVCC} libnvjitlink=12.2 libcublas"),
    "cuobjdump-13": Wheels("nvidia-cuda-cuobjdump"),
    "nccl-2.18": Wheels("nvidia-nccl-cu12==2.18.1"),
    "nccl-newest-cu12": Wheels("nvidia-nccl-cu12"),
    "nccl-newest-cu13": Wheels("nvidia-nccl-cu13"),
    "torch-2.4-broken": Venv("torch==2.4.1 numpy then nvidia-nccl-cu11==2.14.3"),
    "torch-2.5": Venv("torch==2.5.1 numpy setuptools ninja"),
    "vllm": UvVenv("vllm"),
    "torch-cuda13": UvVenv("torch numpy", like="vllm"),
    "torch-extensions": UvVenv("torch torchvision bitsandbytes", like="vllm"),
    "onnxruntime": UvVenv("onnxruntime-gpu[cuda,cudnn]", like="vllm"),
    "xgboost": UvVenv("xgboost", like="jax"),
    "warp": UvVenv("warp-lang"),
    "jax": UvVenv("jax[cuda12] cupy-cuda12x"),
    "tensorflow": UvVenv("tensorflow[and-cuda]"),
    "recipe-tools": Conda("python=3.11 uv pixi openmpi mpi4py submitit ipykernel jupyter_client"),
    "conda-torch": Conda("python=3.11 pytorch[version=2.5.*,build=cuda12*]", glibc="2.28"),
}


def dependency(name: str) -> Path:
    """The directory that holds `name`, which is installed first if need be."""
    wanted = DEPENDENCIES[name]
    for cache in (os.environ["GPUENV_SHARED_CACHE"], os.environ["GPUENV_OWN_CACHE"]):
        prefix = Path(cache) / name
        if is_installed(prefix, wanted.packages):
            return prefix
    if isinstance(wanted, UvVenv):  # Its install would otherwise wait for its own lock.
        for other in filter(None, ("recipe-tools", wanted.like)):
            dependency(other)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / ".lock").open("w") as lock:
        # One at a time, among all workers and checkouts: they share downloads, and link to each other's files.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_installed(prefix, wanted.packages):
            install(name, prefix)
    return prefix


def is_installed(prefix: Path, packages: str) -> bool:
    stamp = prefix / ".installed"
    return stamp.is_file() and stamp.read_text() == packages


def install(name: str, prefix: Path) -> None:
    wanted = DEPENDENCIES[name]
    print(f"run: installing from {wanted.source} into {prefix}: {wanted.packages}", file=sys.stderr, flush=True)
    shutil.rmtree(prefix, ignore_errors=True)
    wanted.install(prefix)
    # pip, uv and conda each keep their own copy of the same large libraries.
    subprocess.run(["hardlink", "--quiet", "--ignore-time", "--minimum-size", "1M", prefix.parent], check=True)
    (prefix / ".installed").write_text(wanted.packages)


# What CUDA 12.4 needs on Debian 13 too: a gcc that it accepts, and glibc's cospi out of its headers' way.
HOST_COMPILER = "/usr/bin/g++-12"
NVCC_FLAG = "-U_GNU_SOURCE"


def cuda_13() -> Path:
    return dependency("cuda-13.0") / "nvidia/cu13"


def toolkit_libraries(name: str) -> Path:
    """Of one of the toolkits from conda-forge."""
    return dependency(name) / "targets/x86_64-linux/lib"


def site_nccl() -> Path:
    return dependency("nccl-2.21") / "nvidia/nccl"


def module_init(system: str) -> Path:
    """The init script of "lmod" or "environment-modules"."""
    return dependency(system) / ("lmod/lmod/init/bash" if system == "lmod" else "init/bash")


if __name__ == "__main__":
    print(dependency(sys.argv[1]))
