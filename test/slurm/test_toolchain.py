"""Real toolkits in NVIDIA's, conda's and pip's layouts, and the tools that look for them."""

import shutil
import subprocess

import pytest

from test.support import KERNEL, Like, environment, output
from tools import deps
from tools.files import write
from tools.stand_ins import conda_env, stand_in_gcc, stand_in_toolkit, venv

# It links only with the C++ library.
PROGRAM = KERNEL.replace("return 0;", "try { throw 0; } catch (int status) { return status; }")
PROJECT = """cmake_minimum_required(VERSION 3.20)
project(p CUDA)
add_library(a OBJECT a.cu)
message("CMake has ${CMAKE_CUDA_COMPILER_VERSION} ${CMAKE_CUDA_HOST_COMPILER} ${CMAKE_CUDA_ARCHITECTURES}")
"""


@pytest.fixture(scope="module")
def installer_layout(shared_cluster, cu124):
    """The real 12.4, arranged as NVIDIA's installer leaves it in /usr/local."""
    root = shared_cluster.root / "cuda-12.4"
    shutil.copytree(cu124 / "bin", root / "bin", symlinks=True)
    links = {"targets": cu124 / "targets", "nvvm": cu124 / "nvvm", "lib64": "targets/x86_64-linux/lib"}
    for name, target in (links | {"include": "targets/x86_64-linux/include"}).items():
        (root / name).symlink_to(target)
    return root


@pytest.fixture(params=["installer", "conda", "pip"])
def toolkit(request, installer_layout, cu124, cu130):
    return {"installer": (installer_layout, "12.4"), "conda": (cu124, "12.4"), "pip": (cu130, "13.0")}[request.param]


@pytest.fixture
def logging_compiler(scratch):
    """A gcc, under a name that nothing would find by itself, that notes each use."""
    for name, real in (("gcc-site", "gcc"), ("g++-site", "g++")):
        write(
            scratch / name,
            f'#!/bin/sh\necho "$*" >> {scratch}/used\nexec /usr/bin/{real}-12 "$@" {deps.NVCC_FLAG}\n',
            True,
        )
    return scratch / "g++-site"


@pytest.mark.parametrize(
    ("toolkit", "compiler"),
    [("installer", "another"), ("conda", "another"), ("pip", "another"), ("conda", "the one on PATH")],
    indirect=["toolkit"],
)
def test_nvcc_and_cmake_build_with_the_profiles_toolkit_and_compiler_and_no_warning_of_two(
    cluster, scratch, toolkit, logging_compiler, compiler
):
    root, release = toolkit
    named = logging_compiler if compiler == "another" else deps.HOST_COMPILER
    profiles = {"p": {"cuda": root, "host_compiler": named}}
    cluster.configure({"profiles": profiles, "partitions": [{"match": "gpu", "gpu": {"arch": "sm_80"}}]})
    write(scratch / "a.cu", PROGRAM)
    write(scratch / "CMakeLists.txt", PROJECT)
    # The third line is how torch's extensions run it.
    script = f"""set -e; cd {scratch}; touch used
        nvcc --version; nvcc a.cu; ./a.out; cp used used-by-nvcc
        nvcc -ccbin "$CC" -c a.cu
        cmake -B out; cmake --build out"""
    stale = {"NVCC_APPEND_FLAGS": f"-ccbin /stale/g++ {deps.NVCC_FLAG}", "CUDA_HOME": "/stale"}
    result = cluster.batch(script, "-p", "gpu", "--gpuenv=p", env=stale)
    assert result.state == "COMPLETED", result.output
    assert f"release {release}," in result.output
    assert ("a.cu" in (scratch / "used-by-nvcc").read_text()) == (compiler == "another")
    assert Like(f"CMake has {release}... {named} 80") in result.output.splitlines()
    assert "compiler-bindir" not in result.output


def test_every_variable_that_a_framework_reads_names_the_one_toolkit(cluster, toolkit):
    root, _ = toolkit
    partitions = [{"match": "gpu", "default": "p", "gpu": {"arch": ["sm_80", "sm_90"]}}]
    profiles = {"p": {"cuda": f"{root}/", "host_compiler": "/usr/bin/g++"}}
    cluster.configure({"profiles": profiles, "partitions": partitions})
    stale = dict.fromkeys(["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT", "NVCC", "CC"], "/stale")
    stale["XLA_FLAGS"] = "--xla_gpu_cuda_data_dir=/stale --xla_dump_to=/x"
    job = environment(cluster.run("srun", "-p", "gpu", "env", "-0", env=stale))
    assert {job[name] for name in ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT")} == {str(root)}
    assert job["CUDACXX"] == job["NVCC"] == f"{root}/bin/nvcc"
    assert job["PATH"] == f"{root}/bin:{cluster.environment['PATH']}"
    assert job["XLA_FLAGS"] == f"--xla_dump_to=/x --xla_gpu_cuda_data_dir={root}"
    assert (job["CC"], job["CXX"], job["CUDAHOSTCXX"]) == ("/usr/bin/gcc", "/usr/bin/g++", "/usr/bin/g++")
    assert (job["TORCH_CUDA_ARCH_LIST"], job["CUDAARCHS"]) == ("8.0;9.0", "80;90")
    (libraries,) = job["LD_LIBRARY_PATH"].split(":")
    names = subprocess.run(["ls", f"{libraries}/"], capture_output=True, text=True).stdout
    assert "libcudart.so" in names
    assert "libstdc++" not in names


def test_a_compiler_in_a_directory_with_a_space_reaches_nvcc(cluster, scratch, cu124, logging_compiler):
    write(scratch / "my gcc/g++-site", logging_compiler.read_text(), True)
    cluster.configure({"profiles": {"p": {"cuda": cu124, "host_compiler": scratch / "my gcc/g++-site"}}})
    output(cluster.run("srun", "--gpuenv=p", "nvcc", "-E", write(scratch / "a.cu", KERNEL)))
    assert "a.cu" in (scratch / "used").read_text()


def test_a_toolkit_that_cannot_target_the_gpu_is_reported(cluster, cu124, cu130):
    profiles = {"old": {"cuda": cu124}, "new": {"cuda": cu130}}
    partitions = [{"match": "gpu", "gpu": {"arch": "sm_61"}}, {"match": "other", "gpu": {"arch": "sm_120"}}]
    cluster.configure({"profiles": profiles, "partitions": partitions})
    assert "cannot compile" not in cluster.run("srun", "-p", "gpu", "--gpuenv=old", "true").stderr
    too_new = cluster.run("srun", "-p", "gpu", "--gpuenv=new", "env", "-0")
    assert Like("...CUDA 13.0 cannot compile...sm_61...CUDA 12.x...") in too_new.stderr.splitlines()
    assert "CUDAARCHS" not in environment(too_new)
    assert "CUDA 12.8 or newer" in cluster.run("srun", "-p", "other", "--gpuenv=old", "true").stderr


def test_a_gcc_that_the_toolkit_refuses_is_reported_whether_named_or_on_path(cluster, scratch, cu124):
    gcc = stand_in_gcc(scratch, "14.2.0")
    cluster.configure({"profiles": {"named": {"cuda": cu124, "host_compiler": gcc}, "bare": {"cuda": cu124}}})
    assert cluster.run("srun", "--gpuenv=named", "true").stderr == Like(f"...gcc 13 or older... {gcc} (gcc 14.2)...")
    on_path = cluster.run("srun", "--gpuenv=bare", "true", env={"PATH": f"{scratch}:/usr/bin"})
    assert on_path.stderr == Like(f"...gcc 13 or older... {scratch}/gcc (gcc 14.2)...")
    stand_in_gcc(scratch, "13.3.0")
    assert cluster.run("srun", "--gpuenv=named", "true").stderr == ""


def test_an_old_toolkit_gets_its_gcc_through_path(cluster, scratch):
    root = stand_in_toolkit(scratch / "cuda", "6.5", "__GNUC__ > 4 || (__GNUC__ == 4 && __GNUC_MINOR__ > 8)")
    cluster.configure({"profiles": {"p": {"cuda": root, "host_compiler": stand_in_gcc(scratch / "old", "4.8.5")}}})
    result = cluster.run("srun", "--gpuenv=p", "gcc", "-dumpversion")
    assert (output(result), result.stderr) == ("4.8.5", "")
    stand_in_gcc(scratch / "old", "4.9.0")
    assert "needs gcc 4.8 or older" in cluster.run("srun", "--gpuenv=p", "true").stderr


@pytest.mark.parametrize("spelling", ["", "lib", "lib/libnccl.so.2"])
def test_the_sites_nccl_comes_first_for_the_loader(cluster, scratch, cu124, spelling):
    nccl = deps.site_nccl()
    write(scratch / "cudnn/lib64/libcudnn.so.9", "")
    profile = {"cuda": cu124, "cudnn": scratch / "cudnn", "nccl": nccl / spelling, "shadow": "path"}
    cluster.configure({"profiles": {"p": profile | {"env": {"prepend": {"LD_LIBRARY_PATH": ["/opt/x", ""]}}}}})
    script = "import ctypes, os; ctypes.CDLL('libnccl.so.2'); "
    script += "print(os.environ['LD_LIBRARY_PATH'], open('/proc/self/maps').read())"
    path, maps = output(cluster.run("srun", "--gpuenv=p", "python3", "-c", script, env={"LD_LIBRARY_PATH": ""})).split(
        " ", 1
    )
    assert path == f"{nccl}/lib:/opt/x:{scratch}/cudnn/lib64:{cu124}/targets/x86_64-linux/lib"
    assert f"{nccl}/lib/libnccl.so.2" in maps


def test_no_system_directory_is_added_and_library_path_false_adds_none(cluster, scratch, cu124):
    (scratch / "system").symlink_to("/usr/lib/x86_64-linux-gnu")
    profile = {"cuda": cu124, "library_path": False, "nccl": scratch / "system/libc.so.6", "shadow": "path"}
    cluster.configure({"profiles": {"p": profile}})
    assert "LD_LIBRARY_PATH" not in environment(cluster.run("srun", "--gpuenv=p", "env", "-0"))


@pytest.mark.parametrize(("make", "variable"), [(venv, "VIRTUAL_ENV"), (conda_env, "CONDA_PREFIX")])
def test_the_users_python_stays_first_and_its_own_nvcc_does_not_win(cluster, scratch, cu124, make, variable):
    active = make(scratch / "env")
    cluster.configure({"profiles": {"p": {"cuda": cu124}}})
    variables = {variable: active, "PATH": f"{active}/bin:/usr/bin"}
    assert output(cluster.run("srun", "--gpuenv=p", "printenv", "PATH", env=variables)).startswith(f"{active}/bin:")
    write(active / "bin/nvcc", "#!/bin/sh\n", True)
    found = output(cluster.run("srun", "--gpuenv=p", "sh", "-c", "command -v python; command -v nvcc", env=variables))
    assert found.split() == [f"{active}/bin/python", f"{cu124}/bin/nvcc"]


def test_a_profiles_python_replaces_the_users_and_runs_condas_hooks(cluster, scratch):
    named = conda_env(scratch / cluster.user.pw_name / "envs/torch")
    write(named / "etc/conda/activate.d/hook.sh", 'export HOOK="$CONDA_PREFIX"\n')
    write(named / "conda-meta/state", '{"env_vars": {"STATE": "1"}}')
    active = venv(scratch / "venv")
    cluster.configure({"profiles": {"p": {"python": f"{scratch}/${{USER}}/envs/torch"}}})
    variables = {"VIRTUAL_ENV": active, "PATH": f"{active}/bin:/usr/bin"}
    job = environment(cluster.run("srun", "--gpuenv=p", "env", "-0", env=variables))
    assert job["PATH"] == f"{named}/bin:/usr/bin"
    assert job["CONDA_DEFAULT_ENV"] == "torch"
    assert "VIRTUAL_ENV" not in job
    assert (job["HOOK"], job["STATE"]) == (str(named), "1")
    assert output(cluster.run("srun", "--gpuenv=p", "--export=NONE", "/usr/bin/printenv", "CONDA_PREFIX")) == str(named)
