"""Failures from public bug trackers, one for each of twenty packages, and their healthy twins.

They were sampled by package, without regard to what doctor can find. Each builder makes a failure or its twin. It
returns doctor's options, the variables, and the words that a message must have to name the cause, in any letter case.
Where a report leaves out a version or the GPU, the case takes one that was usual at the time.
"""

import json

import pytest

from tools.files import write
from tools.stand_ins import stand_in_toolkit
from tools.tiny_env import TAG, TinyEnv
from tools.tiny_libraries import library

V100 = ["sm_70"]
USUAL = ["sm_70", "sm_80", "sm_90"]
TORCH_CPU = ["libc10.so", "libtorch.so", "libtorch_cpu.so", "libtorch_python.so"]
TORCH_CUDA = ["libc10_cuda.so", "libtorch_cuda.so"]
CUDART = {"10": "libcudart.so.10.1", "11": "libcudart.so.11.0", "12": "libcudart.so.12", "13": "libcudart.so.13"}
CASES = []
FAILURES = []


def case(conda=False, missed=""):
    """`missed` says why doctor cannot name this one."""

    def add(builder):
        CASES.append(pytest.param(builder, conda, id=builder.__name__))
        marks = [pytest.mark.xfail(reason=missed, strict=True)] if missed else []
        FAILURES.append(pytest.param(builder, conda, id=builder.__name__, marks=marks))
        return builder

    return add


def target(gpu="sm_80", driver="575.57.08"):
    return ["--gpu", gpu, "--driver", driver]


def strings(*names):
    return "".join(f'const char* text_{number} = "{name}";\n' for number, name in enumerate(names))


def libraries(directory, *names):
    return [library(directory / name) for name in names]


def importer(env, package, *opened, first=""):
    """The package's __init__.py, which runs `first` and then opens the libraries."""
    lines = [first, "import ctypes", *(f"ctypes.CDLL('{file}')" for file in opened)]
    return write(env.site / package / "__init__.py", "\n".join(lines) + "\n")


def wheel(env, name, version, files, requires=(), installer="pip"):
    env.record(name, version, *files)
    info = env.site / f"{name.replace('-', '_')}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
    write(info / "METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}")
    write(info / "INSTALLER", f"{installer}\n")


def conda_package(env, name, version, files, depends=()):
    paths = [str(file.relative_to(env.prefix)) for file in files]
    record = {"name": name, "version": version, "build": "0", "depends": list(depends), "files": paths}
    write(env.prefix / f"conda-meta/{name}-{version}-0.json", json.dumps(record))
    if inside := [file for file in files if file.is_relative_to(env.site)]:
        wheel(env, name, version, inside, installer="conda")


def add_torch(env, version, cuda, c10=(), cpu=(), cudnn=()):
    """With all the libraries that extensions link. `c10` and `cpu` are what libc10 and libtorch_cpu export."""
    lib = env.site / "torch/lib"
    files = [library(lib / "libc10.so", c10), library(lib / "libtorch_cpu.so", cpu)]
    nvidia = []
    if cuda:
        major = cuda.split(".")[0]
        parts = {"cuda_runtime": [CUDART[major]], "cublas": [f"libcublas.so.{major}"], "cudnn": cudnn}
        parts["cuda_nvrtc"] = ["libnvrtc.so." + {"10": "10.1", "11": "11.2"}.get(major, major)]
        for part, names in parts.items():
            made = libraries(lib if major == "10" else env.wheel("cu13" if major == "13" else part), *names)
            nvidia += made[:1]
            if major == "10":
                files += made
            elif made:
                release = {"libcudnn.so.8": "8.9.2.26", "libcudnn.so.9": "9.1.0.70"}.get(names[0], f"{cuda}.0")
                wheel(env, f"nvidia-{part.replace('_', '-')}" + ("" if major == "13" else f"-cu{major}"), release, made)
    rpath = ":".join([*(f"$ORIGIN/../../{file.parent.relative_to(env.site)}" for file in nvidia), "$ORIGIN"])
    linked = files[:2]
    if cuda:
        linked.append(library(lib / "libc10_cuda.so", needs=nvidia[:1], rpath=rpath))
        linked.append(
            library(lib / "libtorch_cuda.so", needs=nvidia, rpath=rpath, gpu=V100 if major == "10" else USUAL)
        )
    linked.append(library(lib / "libtorch.so", needs=linked, rpath=rpath))
    linked.append(library(lib / "libtorch_python.so", needs=linked, rpath=rpath))
    shared = library(lib / "libtorch_global_deps.so", needs=nvidia, rpath=rpath)
    module = library(env.site / f"torch/_C.{TAG}.so", needs=linked[-1:], rpath="$ORIGIN/lib")
    files += [*linked[2:], shared, module, importer(env, "torch", shared, module, first=f"__version__ = '{version}'")]
    files.append(write(env.site / "torch/version.py", f"__version__ = '{version}'\ncuda = {cuda!r}\n"))
    wheel(env, "torch", version, files)


def torch_extension(env, path, cudart=None, gpu=USUAL, **options):
    """Without `cudart`, it is built for the CPU only."""
    needs = [env.site / "torch/lib" / name for name in TORCH_CPU]
    for name in TORCH_CUDA if cudart else []:
        needs.append(file if (file := env.site / "torch/lib" / name).exists() else name)
    needs += [*options.pop("needs", []), *([cudart] if cudart else [])]
    return library(env.site / path, needs=needs, gpu=gpu if cudart else (), **options)


# microsoft/onnxruntime#15873: the wheel is for CUDA 11, and the toolkit is 12.1.
@case()
def onnxruntime(env, scratch, healthy):
    # The wheel's build strips CUDA's libraries from NEEDED. A Python file opens them instead.
    wanted = ["libcublas.so.11", "libcublasLt.so.11", "libcudart.so.11.0", "libcufft.so.10", "libcurand.so.10"]
    newer = ["libcublas.so.12", "libcublasLt.so.12", "libcudart.so.12", "libcufft.so.11", "libcurand.so.10"]
    lib64 = scratch / "cuda/lib64"
    library(lib64 / (wanted if healthy else newer)[0], ["cublasCreate_v2"])
    libraries(lib64, *(wanted if healthy else newer)[1:], "libcudnn.so.8")
    capi = env.site / "onnxruntime/capi"
    opens = "".join(f'    ctypes.CDLL("{name}", ctypes.RTLD_GLOBAL)\n' for name in [*wanted, "libcudnn.so.8"])
    names = strings(*wanted, "libcudnn.so.8", "libcuda.so.1")
    provider = library(capi / "libonnxruntime_providers_cuda.so", uses=["cublasCreate_v2"], source=names, gpu=USUAL)
    shared = library(capi / "libonnxruntime_providers_shared.so")
    module = library(
        capi / f"onnxruntime_pybind11_state.{TAG}.so",
        source=strings(shared.name, provider.name),
        rpath="$ORIGIN:/usr/local/cuda-11.6/lib64",
    )
    preload = write(capi / "_ld_preload.py", f"import ctypes\ntry:\n{opens}except OSError:\n    pass\n")
    init = importer(env, "onnxruntime", module, first="from .capi import _ld_preload")
    wheel(env, "onnxruntime-gpu", "1.14.1", [provider, shared, module, preload, init])
    return target(), {"LD_LIBRARY_PATH": lib64}, ["onnxruntime", ".so.11"]


# Engineer-of-Stuff/stable-diffusion-paperspace#85: built for torch 2.0, beside torch 1.13.
@case()
def xformers(env, scratch, healthy):
    allocator = "_ZN3c104cuda20CUDACachingAllocator9allocatorE"
    add_torch(env, "2.0.0" if healthy else "1.13.1", "11.7", c10=[allocator] if healthy else [])
    module = torch_extension(env, "xformers/_C.so", CUDART["11"], uses=[allocator])
    init = importer(env, "xformers", module, first="import torch")
    wheel(env, "xformers", "0.0.19", [module, init], ["torch (==2.0.0)"])
    return target(), {}, ["xformers", "torch"]


# facebookresearch/faiss#888: the CPU build is installed, so the GPU classes are absent.
@case()
def faiss(env, scratch, healthy):
    name = "faiss-gpu" if healthy else "faiss-cpu"
    bundle = f"{name.replace('-', '_')}.libs"
    openmp = library(env.site / bundle / "libgomp-a34b3233.so.1.0.0")
    module = library(
        env.site / f"faiss/_swigfaiss.{TAG}.so",
        needs=[openmp],
        rpath=f"$ORIGIN/../{bundle}",
        gpu=USUAL if healthy else (),
    )
    wheel(env, name, "1.7.2", [openmp, module, importer(env, "faiss", module)])
    return target(), {}, ["faiss"]


# jhj0517/Whisper-WebUI#318: torch 2.4 brings cuDNN 9, and the bundled front of cuDNN 8 opens its other parts by name.
@case()
def ctranslate2(env, scratch, healthy):
    parts = [f"libcudnn_{part}_{use}.so.8" for part in ("ops", "cnn", "adv") for use in ("infer", "train")]
    if healthy:
        add_torch(env, "2.3.1", "12.1", cudnn=["libcudnn.so.8", *parts])
    else:
        add_torch(env, "2.4.1", "12.1", cudnn=["libcudnn.so.9", "libcudnn_ops.so.9", "libcudnn_cnn.so.9"])
    bundle = env.site / "ctranslate2.libs"
    front = library(bundle / "libcudnn-463fd6d5.so.8.9.7", source=strings(*parts), rpath="ctranslate2.libs")
    names = strings("libcublas.so.12", "libcuda.so.1", "libcudnn.so.8", "libnccl.so.2")
    core = library(bundle / "libctranslate2-d3638643.so.4.4.0", needs=[front], source=names, gpu=USUAL)
    module = library(env.site / f"ctranslate2/_ext.{TAG}.so", needs=[core], rpath="$ORIGIN/../ctranslate2.libs")
    wheel(env, "ctranslate2", "4.4.0", [front, core, module, importer(env, "ctranslate2", module)])
    return target(), {"LD_LIBRARY_PATH": f"{env.wheel('cublas')}:{env.wheel('cudnn')}"}, ["libcudnn", ".so.8"]


# openmm/openmm#3656: a variable left from an older installation makes it load that one's plugins.
@case(conda=True, missed="no file shows what the variable means")
def openmm(env, scratch, healthy):
    lib = env.prefix / "lib"
    toolkit = libraries(lib, "libcufft.so.10", "libnvrtc.so.11.0", "libcudart.so.11.0")
    conda_package(env, "cudatoolkit", "11.0.3", toolkit)
    core = library(lib / "libOpenMM.so.7.7", source=strings("OPENMM_PLUGIN_DIR"))
    plugin = library(lib / "plugins/libOpenMMCUDA.so", needs=[core, "libcuda.so.1", toolkit[0]], rpath="$ORIGIN/..")
    module = library(env.site / f"openmm/_openmm.{TAG}.so", needs=[core], rpath="$ORIGIN/../../..")
    conda_package(env, "openmm", "7.7.0", [core, plugin, module, importer(env, "openmm", module)], ["cudatoolkit"])
    old = scratch / "base/lib"
    needs = [library(old / "libOpenMM.so"), "libcuda.so.1", "libcufft.so.10"]
    library(old / "plugins/libOpenMMCUDA.so", needs=needs, rpath="$ORIGIN/..")
    return target(), {"OPENMM_PLUGIN_DIR": (lib if healthy else old) / "plugins"}, ["OPENMM_PLUGIN_DIR"]


# dmlc/dgl#7438: it picks a library by torch's exact version, and has none for a repackaged torch.
@case()
def dgl(env, scratch, healthy):
    add_torch(env, "2.3.0" if healthy else "2.3.0.post300", "12.1")
    core = library(env.site / "dgl/libdgl.so", needs=[CUDART["12"], "libcublas.so.12"], runpath="$ORIGIN", gpu=USUAL)
    builds = [
        torch_extension(env, f"dgl/graphbolt/libgraphbolt_pytorch_{version}.so", CUDART["12"], runpath="$ORIGIN")
        for version in ("2.2.1", "2.2.2", "2.3.0")
    ]
    picker = write(
        env.site / "dgl/graphbolt/__init__.py",
        "import ctypes, torch\nctypes.CDLL(f'{__path__[0]}/libgraphbolt_pytorch_{torch.__version__}.so')\n",
    )
    init = importer(env, "dgl", core, first="from . import graphbolt")
    wheel(env, "dgl", "2.2.1+cu121", [core, *builds, picker, init])
    return target(), {}, ["dgl", "2.3.0.post300"]


# andyzeng/tsdf-fusion-python#8: it compiles each kernel with the nvcc on PATH, and there is none.
@case()
def pycuda(env, scratch, healthy):
    root = stand_in_toolkit(scratch / "cuda", "10.1")
    curand = library(root / "lib64/libcurand.so.10")
    module = library(env.site / f"pycuda/_driver.{TAG}.so", uses=["cuInit"], needs=["libcuda.so.1", curand])
    compiler = write(env.site / "pycuda/compiler.py", "import subprocess\nsubprocess.run(['nvcc', '--version'])\n")
    wheel(env, "pycuda", "2019.1.1", [module, compiler, importer(env, "pycuda")])
    variables = {"LD_LIBRARY_PATH": root / "lib64"}
    if healthy:
        variables["PATH"] = f"{root}/bin:{env.variables['PATH']}"
    return target("sm_70"), variables, ["nvcc"]


# NVIDIA/cudf#6473: numba is newer than cudf can import, and the metadata sets no ceiling.
@case(conda=True, missed="the failure is in Python code, which only --run executes")
def cudf(env, scratch, healthy):
    lib = env.prefix / "lib"
    toolkit = [*libraries(lib, "libcudart.so.10.0", "libnvvm.so.3.3.0"), write(lib / "libdevice.10.bc", "")]
    conda_package(env, "cudatoolkit", "10.0.130", toolkit)
    numba = [importer(env, "numba"), importer(env, "numba/cuda")]
    numba.append(write(env.site / "numba" / ("numpy_support.py" if healthy else "np/numpy_support.py"), ""))
    conda_package(env, "numba", "0.48.0" if healthy else "0.51.2", numba)
    core = library(lib / "libcudf.so", needs=toolkit[:1], rpath="$ORIGIN", gpu=V100)
    conda_package(env, "libcudf", "0.9.0", [core], ["cudatoolkit >=10.0,<10.1"])
    module = library(env.site / f"cudf/bindings/copying.{TAG}.so", needs=[core], rpath="$ORIGIN/../../../..")
    init = importer(env, "cudf", module, first="from numba import numpy_support")
    conda_package(env, "cudf", "0.9.0", [module, init], ["libcudf 0.9.0.*", "numba >=0.41"])
    return target("sm_70"), {}, ["cudf", "numba"]


# huggingface/accelerate#1475: built for a torch with the new std::string, which a wheel with the old one replaced.
@case()
def transformer_engine(env, scratch, healthy):
    old = "_ZN5torch3jit17parseSchemaOrNameERKSs"
    new = "_ZN5torch3jit17parseSchemaOrNameERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
    add_torch(env, "2.0.0+cu118", "11.8", cpu=[old])
    cudart = CUDART["11" if healthy else "12"]
    lib64 = library(scratch / "cuda/lib64" / cudart).parent
    core = library(env.site / "libtransformer_engine.so", needs=[cudart], gpu=USUAL)
    module = torch_extension(env, f"transformer_engine_extensions.{TAG}.so", cudart, uses=[old if healthy else new])
    init = importer(env, "transformer_engine", core, module, first="import torch")
    wheel(env, "transformer-engine", "0.7.0", [core, module, init])
    return target(), {"LD_LIBRARY_PATH": lib64}, ["parseSchemaOrName"]


# abetlen/llama-cpp-python#509: a variable picks a library that was linked from stale objects, without its CUDA half.
@case()
def llama_cpp(env, scratch, healthy):
    symbol = "ggml_cuda_assign_buffers_force_inplace"
    needs = libraries(scratch / "cuda/lib64", "libcublas.so.12", CUDART["12"])
    own = library(env.site / "llama_cpp/libllama.so", [symbol], needs=needs, gpu=USUAL)
    code = {"defines": [symbol], "gpu": USUAL} if healthy else {"uses": [symbol]}
    chosen = library(scratch / "llama.cpp/libllama.so", needs=needs, **code)
    text = f"import ctypes, os\nctypes.CDLL(os.environ.get('LLAMA_CPP_LIB', '{own}'))\n"
    wheel(env, "llama-cpp-python", "0.2.7", [own, write(env.site / "llama_cpp/__init__.py", text)])
    return target(), {"LLAMA_CPP_LIB": chosen, "LD_LIBRARY_PATH": needs[0].parent}, [symbol]


# easybuilders/easybuild-easyconfigs#17197: a site's build that is named for CUDA was compiled without it.
@case()
def xgboost(env, scratch, healthy):
    text = strings("libcuda.so.1" if healthy else "XGBoost version not compiled with GPU support.")
    core = library(env.site / "xgboost/lib/libxgboost.so", source=text, gpu=USUAL if healthy else ())
    wheel(env, "xgboost", "1.7.2", [core, importer(env, "xgboost", core)])
    return target(), {}, ["xgboost"]


# rusty1s/pytorch_sparse#41: built on a host without a GPU, so without CUDA, and it refuses a torch that has CUDA.
@case()
def torch_sparse(env, scratch, healthy):
    add_torch(env, "1.4.0", "10.1")
    cudart = CUDART["10"] if healthy else None
    modules = [
        torch_extension(env, f"torch_sparse/{name}.so", cudart, gpu=() if name == "_version" else V100)
        for name in ("_version", "_convert", "_spmm")
    ]
    wheel(env, "torch-sparse", "0.5.1", [*modules, importer(env, "torch_sparse", *modules, first="import torch")])
    return target("sm_70"), {}, ["sparse"]


# apache/mxnet#7900: a checkout that was never built hides the wheel.
@case()
def mxnet(env, scratch, healthy):
    needs = libraries(scratch / "cuda/lib64", "libcudart.so.9.0", "libcublas.so.9.0", "libcurand.so.9.0")
    core = library(env.site / "mxnet/libmxnet.so", needs=needs, gpu=V100)
    text = "import ctypes\nctypes.CDLL(f'{__path__[0]}/libmxnet.so')\n"
    wheel(env, "mxnet-cu90", "0.12.0", [core, write(env.site / "mxnet/__init__.py", text)])
    write(scratch / "checkout/python/mxnet/__init__.py", text)
    variables = {"LD_LIBRARY_PATH": needs[0].parent} | ({} if healthy else {"PYTHONPATH": scratch / "checkout/python"})
    return target("sm_70"), variables, ["mxnet", "checkout/python"]


# kvcache-ai/ktransformers#1960: kernels for CUDA 12, where torch has brought only CUDA 13.
@case()
def sgl_kernel(env, scratch, healthy):
    add_torch(env, "2.9.1+cu130", "13.0")
    major = "13" if healthy else "12"
    needs = [f"libnvrtc.so.{major}", f"libcublas.so.{major}"]
    modules = [
        torch_extension(env, f"sgl_kernel/{folder}/common_ops.abi3.so", CUDART[major], needs=needs)
        for folder in ("sm90", "sm100")
    ]
    init = importer(env, "sgl_kernel", modules[0], first="import torch")
    wheel(env, "sgl-kernel", "0.3.21", [*modules, init])
    return target("sm_90", "580.95.05"), {}, ["sgl", ".so.12"]


# open-mmlab/mmdeploy#2594: the bindings are from the tar archive, whose libraries are on no search path.
@case()
def tensorrt(env, scratch, healthy):
    needs = libraries(scratch / "TensorRT/lib", "libnvinfer.so.8", "libnvonnxparser.so.8", "libnvinfer_plugin.so.8")
    module = library(env.site / "tensorrt/tensorrt.so", needs=needs)
    wheel(env, "tensorrt", "8.6.1", [module, importer(env, "tensorrt", module)])
    return target(), {"LD_LIBRARY_PATH": needs[0].parent} if healthy else {}, ["libnvinfer"]


# pytorch/pytorch#157524: the CUDA build, beside a torch for the CPU.
@case()
def torchvision(env, scratch, healthy):
    add_torch(env, *(("2.5.1", "12.4") if healthy else ("2.5.1+cpu", None)))
    module = torch_extension(env, "torchvision/_C.so", CUDART["12"])
    init = importer(env, "torchvision", module, first="import torch")
    wheel(env, "torchvision", "0.20.1", [module, init], ["torch (==2.5.1)"])
    return target(), {}, ["torch", "cuda"]


# pyscf/gpu4pyscf#116: the wheel has no code for the H100, and its results there are wrong.
@case()
def gpu4pyscf(env, scratch, healthy):
    lib = env.site / "gpu4pyscf/lib"
    options = {
        "gpu": USUAL if healthy else ["sm_70", "sm_80"],
        "rpath": "$ORIGIN:$ORIGIN/deps/lib:$ORIGIN/deps/lib64",
        "source": strings("libcuda.so.1"),
    }
    files = [library(lib / name, **options) for name in ("libgint.so", "libgdft.so")]
    files.append(library(lib / "libgvhf.so", needs=files[:1], **options))
    wheel(env, "gpu4pyscf-cuda12x", "0.7.2", [*files, importer(env, "gpu4pyscf", *files)])
    return target("sm_90"), {}, ["gpu4pyscf", "sm_90"]


# escontra/gauss_gym#16: this release asks for an entry point in a way that CUDA 13's driver refuses.
@case(missed="no file shows a bug in how it calls the driver")
def warp(env, scratch, healthy):
    names = strings("libcuda.so", "libcuda.so.1", "cuGetProcAddress", "cuDeviceGetUuid")
    core = library(env.site / "warp/bin/warp.so", source=names, runpath="$ORIGIN", gpu=USUAL)
    clang = library(env.site / "warp/bin/warp-clang.so", runpath="$ORIGIN")
    wheel(env, "warp-lang", "1.10.1" if healthy else "1.7.1", [core, clang, importer(env, "warp", core, clang)])
    return target("sm_89", "580.95.05"), {}, ["warp", "1.7.1"]


# facebookresearch/grid-feats-vqa#18: no toolkit was found when it was built, so its operators are for the CPU only.
@case()
def detectron2(env, scratch, healthy):
    add_torch(env, "1.4.0", "10.1")
    text = "" if healthy else strings("Not compiled with GPU support")
    module = torch_extension(env, f"detectron2/_C.{TAG}.so", CUDART["10"] if healthy else None, V100, source=text)
    wheel(env, "detectron2", "0.1.1", [module, importer(env, "detectron2", module, first="import torch")])
    return target("sm_70"), {}, ["detectron2"]


# Anttwo/SuGaR#136: conda's binary wants a symbol that the installed torch lacks. A build from source does not.
@case(conda=True)
def pytorch3d(env, scratch, healthy):
    add_torch(env, "2.0.1", "11.8")
    uses = [] if healthy else ["_ZN3c104impl8GPUTrace13gpuTraceStateE"]
    module = torch_extension(env, f"pytorch3d/_C.{TAG}.so", CUDART["11"], uses=uses)
    files = [module, importer(env, "pytorch3d", module, first="import torch")]
    (wheel if healthy else conda_package)(env, "pytorch3d", "0.7.4", files)
    return target(), {}, ["pytorch3d", "gpuTraceState"]


def examine(host, scratch, builder, conda, healthy):
    """The messages of doctor's errors and warnings, and the words that name the cause."""
    env = TinyEnv(scratch / "env", conda)
    options, variables, words = builder(env, scratch, healthy)
    result = host.cli("doctor", "--json", *options, env=env.variables | variables)
    assert result.stdout, result.stderr
    findings = json.loads(result.stdout)["findings"]
    return [finding["message"] for finding in findings if finding["severity"] != "note"], words


@pytest.mark.parametrize(("builder", "conda"), FAILURES)
def test_the_cause_is_named(host, scratch, builder, conda):
    messages, words = examine(host, scratch, builder, conda, healthy=False)
    assert any(all(word.lower() in message.lower() for word in words) for message in messages), messages


@pytest.mark.parametrize(("builder", "conda"), CASES)
def test_the_healthy_twin_has_no_problem(host, scratch, builder, conda):
    messages, _ = examine(host, scratch, builder, conda, healthy=True)
    assert not messages, messages
