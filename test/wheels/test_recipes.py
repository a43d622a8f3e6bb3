"""The scripts of docs/recipes.md, run as they are written there, with the real tools and no GPU."""

import ctypes
import json
import os
import re
import tempfile
import textwrap
from contextlib import contextmanager
from pathlib import Path

import pytest

from test.support import output, output_of
from tools import deps
from tools.cluster import NODES, running_cluster
from tools.files import ROOT, write

pytestmark = pytest.mark.wheels


CLONE_NEWNET = 0x40000000

# Each worker writes a file of its own, because the output of several workers can be interleaved.
REPORT = """
import json, os, shutil, sys
nccl = sorted({line.split()[-1] for line in open("/proc/self/maps") if "libnccl" in line})
with open(f"report-{os.getpid()}.json", "w") as report:
    json.dump({"prefix": sys.prefix, "nvcc": shutil.which("nvcc"), "nccl": nccl, "env": dict(os.environ)}, report)
"""
LOAD_NCCL = "import ctypes\nctypes.CDLL('libnccl.so.2')\n"


def recipe(heading, language):
    """The code blocks under one heading of the page."""
    section = (ROOT / "docs/recipes.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [textwrap.dedent(text) for text in re.findall(rf"(?ms)^ *```{language}\n(.*?)^ *```$", section)]


@contextmanager
def only_loopback():
    """torchrun and Open MPI listen on every interface, so they get a network that has no other one."""
    libc = ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as original:
        if libc.unshare(CLONE_NEWNET) != 0:
            pytest.skip("a private network needs root, and without one these tools would listen beyond loopback")
        try:
            output_of("ip", "link", "set", "lo", "up")
            # Slurm's getaddrinfo finds no IPv4 address on a machine that has only 127.0.0.1.
            output_of("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
            yield
        finally:
            assert libc.setns(original.fileno(), CLONE_NEWNET) == 0


@pytest.fixture(scope="module")
def tools():
    return deps.dependency("recipe-tools")


@pytest.fixture(scope="module")
def torch_venv():
    return deps.dependency("torch-2.5")


@pytest.fixture(scope="module")
def conda():
    return deps.dependency("conda")


@pytest.fixture(scope="module")
def conda_environment():
    return deps.dependency("conda-toolchain")


@pytest.fixture(scope="module")
def pixi_project(tools):
    """It is installed here, because the cluster has no network."""
    project = Path(os.environ["GPUENV_OWN_CACHE"]) / "pixi-project"
    if not (project / "pixi.toml").exists():
        output_of(tools / "bin/pixi", "init", "--channel", "conda-forge", project)
    output_of(tools / "bin/pixi", "add", "python=3.11", "cuda-version=12.9", "cuda-nvcc", cwd=project)
    return project


@pytest.fixture
def site(cu124, tools):
    """In place of the directory's shared cluster. The partition has no default, so a recipe must name its profile."""
    profile = {"cuda": cu124, "host_compiler": deps.HOST_COMPILER, "nccl": deps.site_nccl()}
    rule = {"match": "gpu", "gpu": {"arch": "sm_80", "driver": "550.90.07"}}
    # Both nodes are this machine, and PMIx needs a temporary directory for each.
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as temporary,
        only_loopback(),
        running_cluster(["gpu"], settings=f"TmpFS={temporary}/%n\n") as cluster,
    ):
        Path(temporary).chmod(0o755)
        for node in NODES:
            Path(temporary, node).mkdir()
        cluster.configure({"profiles": {"cu124": profile}, "partitions": [rule]})
        cluster.environment["GPUENV_CONFIG"] = str(cluster.config)
        cluster.environment["PATH"] = f"{tools}/bin:{cluster.environment['PATH']}"
        yield cluster


def run_job(site, script):
    result = site.batch(script)
    assert result.state == "COMPLETED", result.output
    return result.output


def assert_workers_have_the_profile(site, count, python_prefix):
    reports = [json.loads(file.read_text()) for file in site.home.glob("report-*.json")]
    toolkit = deps.dependency("cuda-12.4")
    assert len(reports) == count
    for report in reports:
        assert Path(report["prefix"]).resolve() == python_prefix.resolve()
        assert report["nvcc"] == str(toolkit / "bin/nvcc")
        assert report["nccl"] == [str(deps.site_nccl() / "lib/libnccl.so.2")]
        wanted = {"GPUENV_PROFILE": "cu124", "CUDA_HOME": str(toolkit), "CXX": deps.HOST_COMPILER, "CUDAARCHS": "80"}
        assert {name: report["env"].get(name) for name in wanted} == wanted


def assert_nvcc_is_the_environments_until_the_script_asks(site, script, prefix):
    write(site.home / "train.py", LOAD_NCCL + REPORT)
    run_job(site, script)
    (file,) = site.home.glob("report-*.json")
    report = json.loads(file.read_text())
    places = [Path(report["prefix"]), Path(report["nvcc"]).parents[1], Path(report["env"]["CUDA_HOME"])]
    assert [place.resolve() for place in places] == [prefix.resolve()] * 3
    assert report["nccl"] == [str(deps.site_nccl() / "lib/libnccl.so.2")]
    file.unlink()
    run_job(site, script.replace("srun ", 'eval "$(gpuenv env)"\nsrun '))
    assert_workers_have_the_profile(site, 1, prefix)


def assert_four_ranks_added_up(printed):
    assert sorted(re.findall(r"rank (\d): sum 4, profile cu124", printed)) == ["0", "1", "2", "3"], printed


def test_conda_gives_its_python_and_its_toolkit(site, conda, conda_environment):
    (site.home / "miniforge3").symlink_to(conda)
    output(site.run("mkdir", "-p", ".conda/envs"))
    (site.home / ".conda/envs/myenv").symlink_to(conda_environment)
    assert_nvcc_is_the_environments_until_the_script_asks(site, *recipe("conda", "sh"), conda_environment)


def test_uv_run_passes_the_profile_to_torch(site, torch_venv):
    prepare, script = recipe("uv", "sh")
    write(site.home / "pyproject.toml", '[project]\nname = "example"\nversion = "1"\n')
    output(site.run("uv", "venv", "--python", torch_venv / "bin/python"))
    # torch comes from the venv that is already downloaded.
    (packages,) = site.home.glob(".venv/lib/*/site-packages")
    write(packages / "torch.pth", f"{next(torch_venv.glob('lib/*/site-packages'))}\n")
    assert re.search(r"^torch +2\.5\.1", output(site.run("bash", "-ec", prepare)), re.MULTILINE)
    write(site.home / "train.py", "import torch\n" + REPORT)
    run_job(site, script)
    assert_workers_have_the_profile(site, 1, site.home / ".venv")


@pytest.fixture
def pixi_environment(site, pixi_project):
    for name in ("pixi.toml", "pixi.lock"):
        write(site.home / name, (pixi_project / name).read_text())
    output(site.run("mkdir", "-p", ".pixi/envs"))
    (site.home / ".pixi/envs/default").symlink_to(pixi_project / ".pixi/envs/default")
    return site.home / ".pixi/envs/default"


def test_pixi_gives_its_python_and_its_toolkit(site, pixi_environment):
    assert_nvcc_is_the_environments_until_the_script_asks(site, *recipe("pixi", "sh"), pixi_environment)


def test_pixi_run_keeps_the_profile_and_has_one_toolkit(site, pixi_environment):
    show = ["sh", "-c", "printenv GPUENV_PROFILE CUDA_HOME; command -v nvcc"]
    printed = output(site.run("srun", "--gpuenv=cu124", "pixi", "run", "--as-is", *show))
    assert printed.split() == ["cu124", str(pixi_environment), str(pixi_environment / "bin/nvcc")]


def test_every_torchrun_worker_on_two_nodes_loads_the_sites_nccl(site, torch_venv):
    (site.home / ".venv").symlink_to(torch_venv)
    write(site.home / "allreduce.py", recipe("torchrun", "python")[0] + REPORT)
    assert_four_ranks_added_up(run_job(site, *recipe("torchrun", "sh")))
    assert_workers_have_the_profile(site, 4, torch_venv)


def test_every_mpi_rank_on_two_nodes_gets_the_profile(site, tools):
    listed = site.run("srun", "--mpi=list")
    if "pmix_v" not in listed.stdout + listed.stderr:
        pytest.skip("this Slurm cannot load its PMIx plugin; on Debian, install libpmix-dev")
    # Open MPI leaves loopback out unless it is told otherwise, and this cluster has no other interface.
    site.environment |= {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "tcp,self", "OMPI_MCA_btl_tcp_if_include": "lo"}
    write(site.home / "mpi_sum.py", recipe("MPI", "python")[0] + LOAD_NCCL + REPORT)
    assert_four_ranks_added_up(run_job(site, *recipe("MPI", "sh")))
    assert_workers_have_the_profile(site, 4, tools)


@pytest.mark.parametrize("by_variable", [False, True])
def test_a_submitit_job_gets_the_profile(site, by_variable):
    (program,) = recipe("submitit", "python")
    if by_variable:
        program, removed = re.subn(".*slurm_additional_parameters.*", "", program)
        assert removed == 1
    result = site.run("python", write(site.home / "submit.py", program), env={"GPUENV": "cu124"} if by_variable else {})
    assert "the job ran with cu124" in output(result).splitlines()


def test_a_jupyter_kernel_gets_the_profile_outside_slurm(site, tools):
    kernel = ".local/share/jupyter/kernels/cu124"
    output(site.run("mkdir", "-p", kernel))
    write(site.home / kernel / "kernel.json", recipe("Jupyter", "json")[0].replace("/path/to/venv", str(tools)))
    output(site.run("jupyter", "run", "--kernel=cu124", write(site.home / "cell.py", LOAD_NCCL + REPORT)))
    assert_workers_have_the_profile(site, 1, tools)
