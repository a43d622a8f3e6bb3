"""The simulator refuses what a real driver refuses, so the probe's passing on it means something."""

import subprocess
import sys

import pytest

from tools.files import BUILD

SETUP = """
from ctypes import *
cuda = CDLL("./libcuda.so.1")
context, module, fill, memory = (c_void_p() for _ in range(4))
def start():
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuModuleLoadData(byref(module), open(FATBIN, "rb").read()) == 0
    assert cuda.cuModuleGetFunction(byref(fill), module, b"fill_memory") == 0
    assert cuda.cuMemAlloc_v2(byref(memory), c_size_t(16384)) == 0
def launch(blocks=1, threads=256, shared=0, stream=None, arguments=True):
    pattern = (c_uint64 * 3)()
    pointers = (c_void_p * 2)(addressof(memory), addressof(pattern)) if arguments else None
    return cuda.cuLaunchKernel(fill, blocks, 1, 1, threads, 1, 1, shared, stream, pointers, None)
def read(wait):
    words = (c_uint64 * 2)()
    assert cuda.cuMemcpyDtoHAsync_v2(words, memory, c_size_t(16), None) == 0
    return wait and cuda.cuStreamSynchronize(None) or words[1]
def elapsed(wait):
    event = c_void_p()
    assert cuda.cuEventCreate(byref(event), 0) == cuda.cuEventRecord(event, None) == 0
    return wait and cuda.cuStreamSynchronize(None) or cuda.cuEventElapsedTime(byref(c_float()), event, event)
"""


@pytest.mark.parametrize(
    ("calls", "code"),
    [
        ("start() or launch() or cuda.cuStreamSynchronize(None)", 0),
        ("start() or launch() or cuda.cuStreamSynchronize(None) or read(wait=True) == 0", False),
        ("start() or launch() or cuda.cuStreamSynchronize(None) or read(wait=False)", 0),
        ("start() or elapsed(wait=True)", 0),
        ("start() or elapsed(wait=False)", 600),
        ("start() or launch(blocks=2)", 0),
        ("cuda.cuDeviceGetCount(byref(c_int()))", 3),
        ("cuda.cuInit(0) or cuda.cuDeviceGet(byref(c_int()), 4)", 101),
        ("cuda.cuInit(0) or cuda.cuMemAlloc_v2(byref(memory), c_size_t(16))", 201),
        ("start() or cuda.cuCtxSetCurrent(None) or launch()", 201),
        ("start() or launch(blocks=0)", 1),
        ("start() or launch(threads=512)", 1),
        ("start() or launch(shared=50000)", 1),
        ("start() or launch(arguments=False)", 1),
        ("start() or launch(stream=c_void_p(64))", 400),
        ("start() or launch(blocks=2) or cuda.cuStreamSynchronize(None)", 700),
        ("start() or cuda.cuMemsetD8Async(memory, 0, c_size_t(16385), None)", 1),
        ("start() or cuda.cuMemAlloc_v2(byref(memory), c_size_t(1 << 30))", 2),
        ("start() or cuda.cuModuleGetFunction(byref(fill), module, b'absent')", 500),
        ("start() or cuda.cuModuleLoadData(byref(module), b'not a fatbin')", 200),
        ("CDLL('./libnvidia-ml.so.1').nvmlDeviceGetCount_v2(byref(c_int()))", 1),
        ("start() or CDLL('./libnccl.so.2').ncclCommInitAll((c_void_p * 2)(), 2, (c_int * 2)(1, 1))", 5),
    ],
)
def test_a_call_gets_the_real_drivers_code(node, calls, code):
    script = f"FATBIN = '{BUILD}/kernels/kernels.fatbin'\n{SETUP}\nprint({calls})"
    result = subprocess.run([sys.executable, "-c", script], cwd=node.directory, capture_output=True, text=True)
    assert result.stdout == f"{code}\n", result.stderr


def test_an_unknown_key_is_refused(node):
    with pytest.raises(KeyError, match="ecc_uncorected"):
        node.describe({"1.ecc_uncorected": 1})
    (node.directory / "machine.txt").write_text("1.ecc_uncorected 1\n")
    assert 'the simulator has no setting "ecc_uncorected"' in node.gate().check("driver")
