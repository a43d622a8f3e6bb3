"""The job that gpuenv is for, with every part real but the GPU."""

from test.support import KERNEL, PRINT_MAPS, mapped, modulefile
from tools import deps
from tools.cluster import NODES
from tools.files import write
from tools.simulated_node import SimulatedNode, uuid

DEPENDENCIES = ("conda", "conda-torch", "cuda-12.4", "nccl-newest-cu12")
TRAIN = f"""
import torch
from torch.utils.cpp_extension import CUDA_HOME
print("torch", torch.__file__, CUDA_HOME, int(torch.arange(4).sum()))
{PRINT_MAPS}
"""


def run_main_job(cluster, module_init, host_compiler, by_name=True):
    """The cluster has the gate, and a partition "gpu"."""
    environment, cu124 = deps.dependency("conda-torch"), deps.dependency("cuda-12.4")
    gpus = {name: SimulatedNode(cluster.root / name) for name in NODES}
    modules = cluster.root / "modules"
    setup = deps.dependency("conda") / "etc/profile.d/conda.sh"
    modulefile(modules, "miniforge/1", f"if [module-info mode load] {{ puts stdout {{. {setup};}} }}")
    libraries = deps.toolkit_libraries("cuda-12.4")
    modulefile(modules, "cuda/12.4", f"prepend-path PATH {cu124}/bin", f"prepend-path LD_LIBRARY_PATH {libraries}")
    profile = {
        "modules": {"init": module_init, "use": modules, "load": ["miniforge", "cuda/12.4"]},
        "host_compiler": host_compiler,
        "nccl": deps.dependency("nccl-newest-cu12") / "nvidia/nccl",
    }
    rule = {"match": "gpu", "gpu": {"arch": "sm_90"}, **({} if by_name else {"default": "cu124"})}
    cluster.configure({"profiles": {"cu124": profile}, "partitions": [rule]})
    script = f"""#!/bin/bash -e
#SBATCH {"--gpuenv=cu124" if by_name else ""} --partition=gpu --gres=gpu:1 --nodelist=n1
conda activate {environment}
nvcc -ccbin "$CC" {deps.NVCC_FLAG} -arch=sm_$CUDAARCHS -c {write(cluster.root / "add.cu", KERNEL)}
srun python {write(cluster.root / "train.py", TRAIN)}
gpuenv status
"""
    result = cluster.batch(script)
    assert result.state == "COMPLETED", result.output
    *lines, last = result.output.splitlines()
    assert f"torch {environment}/lib/python3.11/site-packages/torch/__init__.py {cu124} 6" in lines
    assert last == 'Profile "cu124" is active and complete.'
    assert mapped(result.output, "libnccl") == [profile["nccl"] / "lib/libnccl.so.2"]
    assert (cluster.home / "add.o").exists()
    assert gpus["n1"].log("context") == [uuid(0)]
