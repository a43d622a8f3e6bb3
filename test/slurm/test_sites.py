"""Each example config, end to end. Its paths are moved under a scratch directory, where stand-ins fill them."""

import json
import re

import pytest

from test.support import PRINT_MAPS, Like, environment, mapped, modulefile, on_terminal, output
from tools import deps
from tools.files import write
from tools.stand_ins import stand_in_gcc, stand_in_toolkit, venv
from tools.tiny_env import TinyEnv
from tools.tiny_libraries import library, nccl, toolkit


@pytest.fixture
def adopt(cluster, scratch):
    def configure(site):
        text = (cluster.prefix / f"share/gpuenv/sites/{site}.json").read_text()
        text = text.replace("/usr/share/lmod/lmod/init/bash", str(deps.module_init("lmod")))
        text = text.replace("/usr/share/modules/init/bash", str(deps.module_init("environment-modules")))
        cluster.configure(re.sub(r'"/(?=usr/l|opt/|cvmfs/|scratch/)', f'"{scratch}/', text))

    return configure


def test_the_p4_lab_gets_its_nvcc_and_a_working_torch_in_slurm_and_outside(cluster, scratch, adopt, cu124):
    adopt("tesla-p4-lab")
    (scratch / "usr/local").mkdir(parents=True)
    (scratch / "usr/local/cuda-12.4").symlink_to(cu124)
    site = nccl(scratch / "usr/lib/x86_64-linux-gnu")
    env = TinyEnv(scratch / "venv").add_torch("2.4.1").break_nccl()
    script = f'nvcc --version; {env.python} -c "import torch; {PRINT_MAPS}"'
    assert "ncclCommRegister" in cluster.run("srun", "sh", "-c", script).stderr
    for start in (["srun", "-p", "gpu"], ["gpuenv", "--config", cluster.config, "run", "cu124", "-p", "gpu", "--"]):
        text = output(cluster.run(*start, "sh", "-c", script))
        assert "release 12.4" in text
        assert mapped(text, "libnccl") == [site]

    stack = scratch / "cvmfs/soft.computecanada.ca"
    write(stack / "config/profile/bash.sh", f". {deps.module_init('lmod')}\nmodule use {stack}/$CC_CLUSTER\n")
    modulefile(stack / "cedar", "python/3.11", f"prepend-path PATH {stack}/bin")
    write(stack / "bin/python", "#!/bin/sh\necho python on $CC_CLUSTER\n", True)
    assert cluster.batch("#!/bin/bash\n#SBATCH --gpuenv=cedar\npython", "-p", "gpu").output == "python on cedar\n"


def test_the_multi_gpu_server_gives_jax_its_pinned_nccl_without_p2p(cluster, scratch, adopt):
    adopt("multi-gpu-server")
    toolkit(scratch / "usr/local/cuda-11.8", "11.8")
    cudnn = library(scratch / "opt/cudnn-8.6.0/lib/libcudnn.so.8")
    site = nccl(scratch / "opt/nccl-2.15.1/lib", "2.15.1+cuda11.8")
    env = TinyEnv(scratch / "venv").add_jax()
    nccl(env.wheel("nccl"), "2.14.3+cuda11.0")
    code = f"import jax, ctypes; ctypes.CDLL('libcudnn.so.8'); {PRINT_MAPS}"
    text = cluster.batch(f'echo P2P $NCCL_P2P_DISABLE; nvcc; {env.python} -c "{code}"', "-p", "gpu").output
    assert text.startswith("P2P 1\nCuda compilation tools, release 11.8")
    assert (mapped(text, "libnccl"), mapped(text, "libcudnn")) == ([site], [cudnn])


def test_the_departments_login_shell_has_its_modules_and_doctor_refuses_a_new_torch(cluster, scratch, adopt):
    adopt("department")
    root = stand_in_toolkit(scratch / "cuda-9.0", "9.0")
    modulefile(scratch / "opt/modulefiles", "cuda-toolkit-9.0", f"prepend-path PATH {root}/bin")
    modulefile(scratch / "opt/modulefiles", "cudnn", "setenv CUDNN 7")
    write(scratch / "opt/anaconda3/bin/conda", "#!/bin/sh\n", True)
    write(scratch / ".bash_profile", f". {cluster.prefix}/share/gpuenv/profile.d/zz-gpuenv.sh\n")
    script = "echo got $(command -v nvcc conda) $CUDNN $LOADEDMODULES"
    text = on_terminal(cluster, "srun", "-p", "gpu", "-w", "n2", "--pty", "bash", "-ilc", script, env={"HOME": scratch})
    assert f"got {root}/bin/nvcc {scratch}/opt/anaconda3/bin/conda 7 cudnn:cuda-toolkit-9.0" in text
    env = TinyEnv(scratch / "venv").add_torch()
    advice = cluster.cli("doctor", "-p", "gpu", "--python", env.python)
    assert advice.returncode == 1
    assert Like("...needs driver 525...is 384...") in advice.stdout.splitlines()


@pytest.mark.parametrize("partition", ["shortq7-eng-gpu", "longq7-eng-gpu"])
def test_the_donated_servers_purge_load_and_give_nvcc_an_old_gcc(cluster, scratch, adopt, partition):
    adopt("donated-servers")
    root = stand_in_toolkit(scratch / "cuda", "6.5", "__GNUC__ > 4 || (__GNUC__ == 4 && __GNUC_MINOR__ > 8)")
    stand_in_gcc(scratch / "opt/gcc-4.8/bin", "4.8.5")
    modules = scratch / "opt/modulefiles"
    modulefile(modules, "cuda-6.5.14-gcc-8.3.0-wi4om6a", f"prepend-path PATH {root}/bin")
    for name in ("slurm", "autotools", "python", "stale"):
        modulefile(modules, name, f"setenv HAS_{name} 1")
    job = f"module load python; . {venv(scratch / 'venv')}/bin/activate; "
    job += "gcc -dumpversion; command -v nvcc; echo $LOADEDMODULES"
    submit = (
        f". {deps.module_init('lmod')}; module use {modules}; module load stale; sbatch --parsable -p {partition} $0"
    )
    result = cluster.finish(output(cluster.run("bash", "-c", submit, write(scratch / "job", f"#!/bin/bash\n{job}\n"))))
    assert result.output.split() == [
        "4.8.5",
        f"{root}/bin/nvcc",
        "slurm:cuda-6.5.14-gcc-8.3.0-wi4om6a:autotools:python",
    ]


def test_each_student_on_the_course_gets_their_own_conda_environment(cluster, scratch, adopt):
    adopt("course")
    srun = ["srun", "-p", "n1s8-v100-1", "--gres=gpu:1"]
    first = cluster.run(*srun, "echo", "started")
    assert (output(first), first.stderr.count("\n")) == ("started", 1)
    assert "there is no Python environment at" in first.stderr
    env = TinyEnv(scratch / f"scratch/{cluster.user.pw_name}/miniconda3/envs/torch", conda=True).add_torch(
        "1.13.1", "11.7"
    )
    job = environment(cluster.run(*srun, "env", "-0"))
    assert (job["CONDA_DEFAULT_ENV"], job["TORCH_CUDA_ARCH_LIST"]) == ("torch", "7.0")
    report = json.loads(output(cluster.run(*srun, "gpuenv", "doctor", "--json")))
    assert (report["python"]["path"], report["frameworks"][0]["version"]) == (str(env.python), "1.13.1")
