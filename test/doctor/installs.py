"""Tiny frameworks in an index on disk, and environments that the real pip, uv, pixi and conda make from them."""

import json
import shutil
import subprocess

from tools import deps
from tools.files import write
from tools.tiny_libraries import NEW_NCCL, OLD_NCCL, library, nccl
from tools.tiny_packages import conda_package, conda_python, source_archive, source_tree, wheel

LOAD = b"""import ctypes, glob
for file in glob.glob(__path__[0] + "/*.so"): ctypes.CDLL(file)
"""
NCCL_FILE = "nvidia/nccl/lib/libnccl.so.2"
SITE = "lib/python3.11/site-packages"
# As c10::v210() and c10::v211() are in C++.
TORCH_SYMBOLS = {"2.10.0": "_ZN3c104v210Ev", "2.11.0": "_ZN3c104v211Ev"}


def torch_files(work, version, cuda):
    c10 = library(work / "libc10.so", [TORCH_SYMBOLS[version.split("+")[0]]])
    needs = {"uses": NEW_NCCL, "needs": [c10, "libnccl.so.2"]} if cuda else {"needs": [c10]}
    module = library(work / "_C.abi3.so", rpath="$ORIGIN/lib:$ORIGIN/../nvidia/nccl/lib", **needs)
    return {
        "torch/__init__.py": LOAD + b"from . import version\n",
        "torch/version.py": f"__version__ = '{version}'\ncuda = {cuda!r}\n".encode(),
        "torch/_C.abi3.so": module.read_bytes(),
        "torch/lib/libc10.so": c10.read_bytes(),
    } | ({"torch/lib/libtorch_cuda.so": library(work / "libtorch_cuda.so").read_bytes()} if cuda else {})


def extension_files(work, name, torch):
    module = library(work / "_C.abi3.so", uses=[TORCH_SYMBOLS[torch]], needs=["libc10.so"])
    return {f"{name}/__init__.py": b"import torch\n" + LOAD, f"{name}/_C.abi3.so": module.read_bytes()}


def fill_index(index, work):
    for major, version, symbols in [
        (11, "2.14.3", OLD_NCCL),
        (12, "2.18.0", OLD_NCCL),
        (12, "2.27.5", NEW_NCCL),
        (13, "2.18.0", OLD_NCCL),
        (13, "2.28.9", NEW_NCCL),
    ]:
        file = nccl(work, f"{version}+cuda{major}.0", symbols)
        wheel(index, f"nvidia-nccl-cu{major}", version, {NCCL_FILE: file.read_bytes(), f"nvidia/only{major}": b""})
    wheel(index, "torch", "2.10.0", torch_files(work, "2.10.0", "12.8"), ["nvidia-nccl-cu12==2.27.5"])
    wheel(index, "torch", "2.11.0", torch_files(work, "2.11.0", "13.0"), ["nvidia-nccl-cu13>=2.18", "numpy"])
    wheel(work / "cpu", "torch", "2.11.0+cpu", torch_files(work, "2.11.0+cpu", None))
    for version, torch in (("0.25.0", "2.10.0"), ("0.26.0", "2.11.0")):
        wheel(index, "torchvision", version, extension_files(work, "torchvision", torch), [f"torch=={torch}"])
    # As on PyPI, the newer one's metadata does not name torch.
    for version, requires in (("2.10.0", ["torch==2.10.0"]), ("2.11.0", [])):
        wheel(index, "torchaudio", version, extension_files(work, "torchaudio", version), requires)
    # Its wheel is for the older torch, and a build from its source is for the newer.
    wheel(index, "flash", "1.0", extension_files(work, "flash", "2.10.0"))
    rebuilt = wheel(work / "rebuilt", "flash", "1.0", extension_files(work, "flash", "2.11.0"))
    source_archive(index, source_tree(work / "flash-1.0", rebuilt))
    extras = []
    for major in (12, 13):
        files = {"cupy/__init__.py": f"cuda = {major}\n".encode(), "cupy_backends/__init__.py": b""}
        wheel(index, f"cupy-cuda{major}x", "14.0.0", files)
        plugin = library(work / "xla_cuda_plugin.so", rpath="$ORIGIN/../../nvidia/nccl/lib").read_bytes()
        wheel(index, f"jax-cuda{major}-pjrt", "0.8.0", {f"jax_plugins/xla_cuda{major}/xla_cuda_plugin.so": plugin})
        extras.append(f"jax-cuda{major}-pjrt; extra == 'cuda{major}'")
    extras.append("nvidia-nccl-cu12; extra == 'cuda12'")  # Otherwise JAX would get this machine's NCCL.
    wheel(index, "jax", "0.8.0", {"jax/__init__.py": b""}, extras, ["cuda12", "cuda13"])
    for name, version in (("numpy", "1.26.0"), ("numpy", "2.0.0"), ("bystander", "1.0"), ("bystander", "2.0")):
        wheel(index, name, version, {f"{name}.py": b""})


def fill_channel(channel, work):
    conda_python(channel)
    libraries = {f"{SITE}/{NCCL_FILE}": nccl(work).read_bytes()}
    conda_package(channel, "nccl", "2.21.5", libraries)
    for build, cuda in (("cpu_0", None), ("cuda129_0", "12.9")):
        files = {f"{SITE}/{path}": data for path, data in torch_files(work, "2.10.0", cuda).items()}
        conda_package(channel, "pytorch", "2.10.0", files, ["python", *(["nccl", "__cuda"] if cuda else [])], build)
    conda_package(channel, "neighbour", "1.0", {f"{SITE}/neighbour.py": b""})


class Install:
    """An environment of one of the tools "pip", "uv", "uv project", "pixi" and "conda"."""

    def __init__(self, tool, directory, sources, gpuenv):
        self.tool, self.directory, self.sources, self.gpuenv = tool, directory, sources, gpuenv
        self.prefix = directory / {"pixi": ".pixi/envs/default", "conda": "conda"}.get(tool, ".venv")
        self.python = self.prefix / "bin/python"
        self.index = shutil.copytree(sources / "index", directory / "index")
        self.variables = {
            "HOME": directory,
            "PATH": f"{deps.dependency('installers')}/bin:{deps.dependency('conda')}/condabin:/usr/bin:/bin",
            "PIP_CONFIG_FILE": "/dev/null",
            "PIP_INDEX_URL": self.index.as_uri(),
            "PIP_NO_CACHE_DIR": 1,
            "PIP_NO_COMPILE": 0,  # pip reads its negative options this way round.
            "PIP_DISABLE_PIP_VERSION_CHECK": 1,
            "UV_DEFAULT_INDEX": self.index.as_uri(),
            "UV_NO_CACHE": 1,
            "UV_OFFLINE": 1,
            "CONDA_CHANNELS": (sources / "channel").as_uri(),
            "CONDA_PKGS_DIRS": directory / "packages",
            "CONDA_ADD_PIP_AS_PYTHON_DEPENDENCY": "false",
            "CONDA_ALWAYS_YES": "true",
            "CONDA_NUMBER_CHANNEL_NOTICES": 0,
            "CONDA_NOTIFY_OUTDATED_CONDA": "false",
            "CONDARC": write(directory / "condarc", f"channels: #!final\n  - {(sources / 'channel').as_uri()}\n"),
        }

    def shell(self, script):
        variables = {name: str(value) for name, value in self.variables.items()}
        options = {"env": variables, "cwd": self.directory, "stdin": subprocess.DEVNULL}
        return subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=False, **options)

    def must(self, script):
        result = self.shell(script)
        assert result.returncode == 0, (script, result.stdout, result.stderr)

    def create(self, *requirements, by_hand="", conda=""):
        """Each one also gets an old "bystander", which no project lists."""
        wanted = [*requirements, "numpy==1.26.0"]
        project = '[project]\nname = "study"\nversion = "1"\nrequires-python = ">=3.11"\n'
        project += f"dependencies = {json.dumps(wanted)}\n"
        real = deps.dependency("installers")
        if self.tool == "uv project":
            write(self.directory / "pyproject.toml", project)
            self.must(f"uv sync --python {real}/bin/python")
        elif self.tool == "pixi":
            project += f'[tool.pixi.workspace]\nchannels = ["{self.variables["CONDA_CHANNELS"]}"]\n'
            project += 'platforms = ["linux-64"]\nconda-pypi-map = {}\n'
            project += f'[tool.pixi.pypi-options]\nindex-url = "{self.index.as_uri()}"\n'
            write(self.directory / "pyproject.toml", project)
            self.must("pixi install")
        elif self.tool == "conda":
            self.must(f"CONDA_OVERRIDE_CUDA=12.9 conda create -p {self.prefix} python neighbour {conda}")
        else:
            maker = "uv venv --python python" if self.tool == "uv" else "python -m venv --without-pip"
            self.must(f"{maker} {self.prefix}")
            if self.tool == "pip":
                (self.prefix / SITE / "pip").symlink_to(real / SITE / "pip")
            self.add(" ".join(f"'{one}'" for one in wanted))
        self.add(f"--no-deps bystander==1.0 {by_hand}")
        return self

    def add(self, arguments):
        self.must(f"uv pip install --python {self.python} {arguments}")

    def packages(self):
        wheels = [info.stem for info in (self.prefix / SITE).glob("*.dist-info")]
        return {*wheels, *(record.stem for record in self.prefix.glob("conda-meta/*.json"))}

    def files(self):
        files = (self.prefix / SITE).rglob("*")
        return {file: file.read_bytes() for file in files if file.is_file() and file.suffix != ".pyc"}

    def errors(self, driver):
        result = self.shell(f"{self.gpuenv} doctor --json {self.prefix} --gpu A100 --driver {driver}")
        return [finding for finding in json.loads(result.stdout)["findings"] if finding["severity"] == "error"]

    def works(self, code):
        return self.shell(f'{self.python} -B -c "{code}"').returncode == 0

    def cure(self, finding_id, code="import torch", replaced=(), driver="580.65.06"):
        """Runs doctor's fix without the index, and then with it. Only the packages in `replaced` may go."""
        assert not self.works(code)
        (finding,) = self.errors(driver)
        assert finding["id"] == finding_id, finding
        packages, files = self.packages(), self.files()
        if self.tool != "conda":
            away = self.index.rename(self.directory / "away")
            shutil.rmtree(self.directory / ".cache", ignore_errors=True)
            if self.shell(finding["fix"]).returncode != 0:
                assert self.files() == files, finding["fix"]
            away.rename(self.index)
        self.must(finding["fix"])
        assert self.works(code + "; import bystander"), finding["fix"]
        assert packages - self.packages() == set(replaced), finding["fix"]
        assert self.errors(driver) == []
        return finding["fix"]
