"""The C API, its examples, and the GPU test program."""

import ctypes
import subprocess
import sys

import pytest

from tools.files import ROOT

EXAMPLES = ROOT / "etc/examples"


@pytest.mark.parametrize("language", ["c", "python"])
def test_the_examples_report_a_healthy_gpu_and_a_bad_one(node, language):
    prefix = node.installation.prefix
    command = [sys.executable, EXAMPLES / "check.py"]
    if language == "c":
        command = [node.directory / "check"]
        flags = ["-std=c99", "-pedantic", "-Wall", "-Werror", f"-I{prefix}/include", f"-L{prefix}/lib"]
        subprocess.run(["cc", *flags, EXAMPLES / "check.c", "-lgpuenv", "-o", *command], check=True)
    variables = {"LD_LIBRARY_PATH": f"{prefix}/lib", "GPUENV_CONFIG": node.config}
    assert subprocess.run(command, env=variables, capture_output=True).returncode == 0
    node.describe({"2.stuck_one_at": 0.5})
    result = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert (result.returncode, result.stdout[:43]) == (1, "GPU 2 failed memory: 1 word read back wrong")


def test_the_library_exports_only_its_versioned_api(host):
    listing = subprocess.run(
        ["nm", "-Dj", "--defined-only", host.prefix / "lib/libgpuenv.so.1"], capture_output=True, text=True
    )
    symbols = set(listing.stdout.split()) - {"GPUENV_1"}
    header = (host.prefix / "include/gpuenv/gpuenv.h").read_text()
    assert len(symbols) == 11
    assert all(symbol.endswith("@@GPUENV_1") and f" {symbol.split('@')[0]}(" in header for symbol in symbols)


def test_bad_usage_of_the_library_is_an_error_and_not_a_crash(host):
    library = ctypes.CDLL(host.prefix / "lib/libgpuenv.so.1")
    library.gpuenv_check_new.restype = ctypes.c_void_p
    for name in ("error", "field", "report"):
        getattr(library, f"gpuenv_check_{name}").restype = ctypes.c_char_p
    check = ctypes.c_void_p(library.gpuenv_check_new())
    assert library.gpuenv_check_set(check, b"level", b"thorough") == 2
    assert b"passive, quick, deep" in library.gpuenv_check_error(check)
    assert library.gpuenv_check_set(check, None, None) == library.gpuenv_check_run(None) == 2
    assert library.gpuenv_check_report(check, b"json") is None
    assert library.gpuenv_check_field(check, ctypes.c_size_t(0), b"id") is None
    library.gpuenv_check_free(check)
    library.gpuenv_check_free(None)


def test_the_gpu_test_program_passes_on_a_sound_gpu_only(node):
    def run(machine):
        node.describe({"gpus": 1, "sms": 2} | machine)
        program = node.installation.prefix / "libexec/gpuenv/gpuenv-gpu-test"
        return subprocess.run(program, env={"LD_LIBRARY_PATH": node.directory}, capture_output=True, text=True)

    sound = run({})
    assert sound.returncode == 0
    assert "FAILED" not in sound.stdout
    assert "passed  a bit flipped in the last word is found" in sound.stdout
    assert "Simulated GPU: sweep" in sound.stdout
    broken = run({"bad_part": "tensor", "bad_sm": 1})
    assert broken.returncode == 1
    assert "FAILED  sm-tensor (FP16) agrees with the host: wrong answer from 1 of 2 SMs" in broken.stdout
    assert run({"gpus": 0}).returncode == 3
