"""NVIDIA's real libraries and compilers, as far as they go without a GPU."""

import re

import pytest

from test.support import output_of
from tools import deps
from tools.files import BUILD, ROOT

KERNELS = ROOT / "kernels"
PROBE = BUILD / "libexec/gpuenv/gpuenv-probe"


def cuobjdump(*arguments):
    tools = deps.dependency("cuda-12.9") / "bin"
    return output_of(tools / "cuobjdump", *arguments, env={"PATH": str(tools)})


@pytest.fixture(scope="module")
def stubs():
    return deps.toolkit_libraries("cuda-12.9") / "stubs"


def test_every_function_that_the_probe_asks_for_is_in_nvidias_own_libraries(stubs):
    libraries = [stubs / "libcuda.so", stubs / "libnvidia-ml.so", deps.site_nccl() / "lib/libnccl.so.2"]
    exported = set(output_of("nm", "-Dj", "--defined-only", *libraries).split())
    # The names in the binary, which are those after the headers' renaming.
    asked = set(re.findall(r"(?<=\0)(?:cu|nvml|nccl)[A-Z]\w+(?=\0)", PROBE.read_bytes().decode("latin-1")))
    declared = sum(header.read_text().count("    GPUENV_FUNCTION") for header in KERNELS.glob("api/*_api.hpp"))
    assert (len(asked), asked - exported) == (declared, set())
    assert {"cuMemAlloc_v2", "nvmlInit_v2"} <= asked


def test_nothing_links_nvidias_libraries():
    for binary in (PROBE, BUILD / "bin/gpuenv", BUILD / "lib/libgpuenv.so.1", BUILD / "lib/gpuenv/spank_gpuenv.so"):
        needed = re.findall(r"NEEDED.*\[(lib\w+)", output_of("readelf", "-d", binary))
        assert "libc" in needed
        assert set(needed) <= {"libc", "libm", "libgpuenv", "libelf"}


def test_nvidias_stubs_are_named_as_such(node, stubs):
    node.configure(library_path=stubs)
    verdict = node.gate()
    assert verdict.check("driver").startswith(f"warned: {stubs}/libcuda.so is a stub")
    assert (verdict.status, verdict.report["verdict"]) == (0, "unchecked")


def test_the_real_nccls_refusal_of_a_driver_is_reported_with_its_own_words(node):
    nccl = deps.site_nccl() / "lib"
    node.configure(library_path=[nccl, node.directory])
    verdict = node.gate()
    assert verdict.check("nccl").startswith(
        f"warned: ncclCommInitAll in {nccl}/libnccl.so.2 gave: unhandled cuda error"
    )
    assert verdict.status == 0


def test_the_probe_holds_code_for_every_architecture_and_ptx():
    supported = set(output_of(deps.dependency("cuda-12.9") / "bin/nvcc", "--list-gpu-code").split())
    assert set(re.findall(r"sm_\d+", cuobjdump("--list-elf", PROBE))) == supported >= {"sm_61", "sm_70", "sm_120"}
    assert ".ptx" in cuobjdump("--list-ptx", PROBE)


def test_no_kernel_spills_or_uses_a_stack():
    usage = re.findall(r"STACK:(\d+) SHARED:\d+ LOCAL:(\d+)", cuobjdump("--dump-resource-usage", PROBE))
    assert len(usage) > 100
    assert set(usage) == {("0", "0")}


# Each kernel's instructions, and the first architecture that has them.
INSTRUCTIONS = [
    ("fp32", 50, ["FFMA"]),
    ("fp64", 50, ["DFMA"]),
    ("shared", 50, ["LDS", "STS"]),
    ("tensor", 70, ["HMMA"]),
    ("bf16", 80, [r"HMMA\S*BF16"]),
    ("dense_fp16", 70, ["HMMA"]),
    ("dense_bf16", 80, [r"HMMA\S*BF16"]),
    ("dense_tf32", 80, [r"HMMA\S*TF32"]),
    ("dense_int8", 75, ["IMMA"]),
    ("dense_fp64", 80, ["DMMA"]),
    ("halves", 50, ["HFMA2", "F2I", "I2F", r"F2F\.F32\.F64"]),
    ("halves", 80, [r"HFMA2\S*BF16", r"F2FP\.BF16"]),
    ("special", 50, [f"MUFU.{name}" for name in ("EX2", "LG2", "SIN", "COS", "RCP", "RSQ")]),
    ("special", 75, ["MUFU.TANH"]),
    ("shuffles", 50, ["SHFL.IDX", "SHFL.BFLY", "SHFL.UP", "SHFL.DOWN", "VOTE"]),
    ("atomics", 50, ["ATOMS.ADD", "ATOMS.XOR", "ATOMS.MAX"]),
    ("l1", 70, [r"LD\S*128.STRONG.(SM|CTA)"]),
    ("l2", 70, [r"LD\S*128.STRONG.GPU"]),
]


@pytest.mark.parametrize("arch", [61, 70, 80, 89, 90, 120])
def test_the_compiled_code_has_16_byte_accesses_and_each_units_instruction(arch):
    pieces = cuobjdump("--dump-sass", "--gpu-architecture", f"sm_{arch}", PROBE).split("Function : ")[1:]
    code = {piece.split()[0]: piece for piece in pieces}
    assert [".128" in store for store in re.findall(r"STG\S*", code["fill_memory"])] == [True] * 4
    for kernel, kind in (("verify_memory", "LDG"), ("invert_memory", "LDG"), ("invert_memory", "STG")):
        assert sum(".128" in access for access in re.findall(rf"{kind}\S*", code[kernel])) == 4
    for kernel, first, patterns in INSTRUCTIONS:
        assert arch < first or [name for name in patterns if not re.search(name, code[f"compute_{kernel}"])] == []
    assert ("QMMA" in code.get("compute_dense_fp8", "")) == ("compute_dense_fp8" in code) == (arch in (89, 120))


def test_one_block_takes_an_sms_whole_register_file():
    usage = re.findall(r"compute_registers:\s+REG:(\d+)", cuobjdump("--dump-resource-usage", PROBE))
    # They are given out in eights, and two of the smallest GPUs allow a block only half.
    assert sorted((int(count) + 7) // 8 * 8 for count in usage) == [128] * 2 + [256] * (len(usage) - 2)


def test_the_kernels_and_the_probe_compile_with_cuda_13(cu130, tmp_path):
    options = ["-std=c++17", "-arch=all-major", "--no-compress", "-Xptxas=--warn-on-spills", "--Werror=all-warnings"]
    output_of(cu130 / "bin/nvcc", "-fatbin", *options, f"-I{KERNELS}", KERNELS / "device/kernels.cu", cwd=tmp_path)
    assert "sm_120" in cuobjdump("--list-elf", tmp_path / "kernels.fatbin")
    sources = "".join(f'#include "{source}"\n' for source in sorted(KERNELS.glob("*/*.cpp")))
    directories = [
        f"-I{KERNELS}",
        f"-I{KERNELS.parent}/libgpuenv",
        f"-isystem{cu130}/include",
        f"-isystem{deps.site_nccl()}/include",
    ]
    output_of("g++", "-std=c++20", "-fsyntax-only", "-Werror", *directories, "-xc++", "-", input=sources)


def test_a_build_with_cuda_13_asks_the_driver_for_the_same_functions(cu130):
    def asked(toolkit):
        directories = [f"-I{KERNELS}", f"-I{ROOT}/libgpuenv", f"-I{toolkit}"]
        text = output_of("g++", "-std=c++20", "-E", *directories, KERNELS / "api/cuda_api.hpp")
        return set(re.findall(r'"(cu[A-Z]\w+)"', text))

    older = asked(deps.toolkit_libraries("cuda-12.9").with_name("include"))
    assert asked(cu130 / "include") == older >= {"cuEventElapsedTime"}


def test_nccl_debug_shows_what_the_real_nccl_prints(node):
    node.configure(library_path=[deps.site_nccl() / "lib", node.directory])
    assert "NCCL WARN" not in node.check().stderr
    assert "NCCL WARN" in node.check(NCCL_DEBUG="INFO", NCCL_SOCKET_IFNAME="lo").stderr
