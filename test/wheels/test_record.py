"""With real torch that the script itself activates, the job's record matches /proc/self/maps."""

import json
import re
from pathlib import Path

import pytest

from test.support import PRINT_MAPS, modulefile, output
from tools import deps
from tools.files import write

pytestmark = pytest.mark.wheels

PROGRAM = f"""import sys, numpy, torch
torch.cuda.is_available()
print(sys.executable, torch.__version__, numpy.__version__, torch.backends.cudnn.version())
{PRINT_MAPS}
"""
GPU_LIBRARY = re.compile(r"lib(cu(da|blas|dnn|fft|rand|solver|sparse|pti|tensor)|nccl|nv[rJTsjv]|torch_cuda)")


def in_conda(scratch):
    return (
        f". {deps.dependency('conda')}/etc/profile.d/conda.sh; conda activate {deps.dependency('conda-torch')}; python"
    )


def in_uv(scratch):
    uv = deps.dependency("installers") / "bin/uv"
    return f"VIRTUAL_ENV={deps.dependency('torch-cuda13')} {uv} run --offline --no-project --no-cache python"


def from_a_module(scratch):
    packages = next(deps.dependency("torch-2.5").glob("lib/*/site-packages"))
    modulefile(scratch / "modules", "pytorch/2.5.1", f"prepend-path PYTHONPATH {packages}")
    return f". {deps.module_init('lmod')}; module use {scratch}/modules; module load pytorch; srun -n2 python3"


@pytest.mark.parametrize("profile", ["empty", "nccl-newest-cu12"])
@pytest.mark.parametrize("start", [in_conda, in_uv, from_a_module])
def test_the_record_has_what_torch_printed_and_mapped(cluster, scratch, site, start, profile):
    cluster.configure({"profiles": site | {"empty": {}}})
    script = f"{start(scratch)} {write(scratch / 'train.py', PROGRAM)} 2>/dev/null"
    job = cluster.submit(script, f"--gpuenv={profile}", "--gpus=1", "-N1", "-n2")
    lines = cluster.finish(job).output.splitlines()
    python, torch, numpy, cudnn = next(line for line in lines if " " in line and "/python" in line).split()
    record = json.loads(output(cluster.cli("job", job, "--json")))

    [program] = record["programs"]
    mapped = {line for line in lines if GPU_LIBRARY.match(Path(line).name)}
    assert {library["path"] for library in program["libraries"]} == mapped != set()
    assert (record["python"]["path"], record["packages"]["numpy"], record["gaps"]) == (python, numpy, [])
    assert record["packages"]["torch"].split("+")[0] == torch.split("+")[0]
    assert record["modules"] == (["pytorch/2.5.1"] if start is from_a_module else [])
    versions = {library["name"]: library["version"] for library in program["libraries"]}
    assert versions["libcudnn.so.9"].startswith(f"9.{int(cudnn) // 100 % 100}.{int(cudnn) % 100}")
    assert None not in (versions["libnccl.so.2"], versions["libtorch_cuda.so"])
