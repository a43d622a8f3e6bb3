"""`gpuenv init`."""

import json

from test.support import modulefile, output
from tools import deps
from tools.simulated_node import SimulatedNode
from tools.stand_ins import stand_in_gcc, stand_in_toolkit
from tools.tiny_libraries import library, nccl


def test_init_writes_a_config_that_runs_a_job_as_it_stands(cluster, scratch, cu124, module_init):
    old = stand_in_toolkit(scratch / 'odd "name" ${x}/cuda', "10.1", "__GNUC__ > 8")
    stand_in_gcc(scratch / "gcc8", "8.5.0")
    nccl(scratch / "nccl10/lib", "2.7.8+cuda10.1")
    library(scratch / "cudnn/lib/libcudnn.so.9")
    library(scratch / "cudnn/lib/libcudnn_ops.so.9", needs=["libcublasLt.so.12"])
    for name in ("cuda/12.4.1", "cuda-toolkit-9.0", "cudnn/9.1"):
        modulefile(scratch / "modules", name, f"setenv FROM {name}")
    gpus = SimulatedNode(scratch / "gpus")
    variables = {
        "PATH": f"{cu124}/bin:{cluster.environment['PATH']}:{scratch}/gcc8",
        "NCCL_HOME": deps.site_nccl(),
        "MODULESHOME": module_init.parent.parent,
        "MODULEPATH": scratch / "modules",
        "LD_LIBRARY_PATH": gpus.folder,
        "SLURMD_NODENAME": "n1",
    }
    text = output(cluster.run("gpuenv", "init", "--search", scratch, env=variables))
    config = json.loads("".join(line for line in text.splitlines() if not line.strip().startswith("//")))
    profiles = config["profiles"]
    assert profiles["cu101"]["host_compiler"] == f"{scratch}/gcc8/g++"
    assert profiles["cu101"]["nccl"] == f"{scratch}/nccl10/lib/libnccl.so.2"
    assert profiles["cu124"]["cudnn"] == f"{scratch}/cudnn/lib/libcudnn.so.9"
    assert "cudnn" not in profiles["cu101"]
    assert [profiles[name]["modules"]["load"] for name in ("cu90", "cu124-module")] == [
        "cuda-toolkit-9.0",
        "cuda/12.4.1",
    ]
    assert {"match": "gpu", "gpu": {"arch": "sm_90", "driver": "550.90.07"}} in config["partitions"]
    assert config["gate"]["mode"] == "observe"

    cluster.configure(text)
    assert "release 12.4" in output(cluster.run("srun", "--gpuenv=cu124", "nvcc", "--version"))
    assert output(cluster.run("srun", "--gpuenv=cu101", "printenv", "CUDA_HOME")) == str(old)
    assert (
        output(cluster.run("srun", "--gpuenv=cu90", "printenv", "FROM", env={"MODULEPATH": scratch / "modules"}))
        == "cuda-toolkit-9.0"
    )
