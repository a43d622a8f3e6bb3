"""The C API, the Python module, their examples, and the GPU test program."""

import ast
import ctypes
import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from test.health.lone_node import Verdict
from test.support import output_of
from tools.cluster import wait_until
from tools.files import ROOT, write
from tools.simulated_node import uuid

EXAMPLES = ROOT / "etc/examples"
HANGS = {"gpus": 1, "sms": 1, "cuInit": "hang"}


def build(prefix, source, program):
    flags = ["-std=c99", "-pedantic", "-Wall", "-Werror", f"-I{prefix}/include", f"-L{prefix}/lib"]
    subprocess.run(["cc", *flags, source, "-lgpuenv", "-o", program], check=True)
    return program


@pytest.fixture(scope="module")
def caller(installation):
    return build(installation.prefix, Path(__file__).with_name("library_caller.c"), installation.root / "caller")


def variables_for(node, **more):
    lib = node.installation.prefix / "lib"
    return {"LD_LIBRARY_PATH": lib, "PYTHONPATH": lib / "gpuenv/python", "GPUENV_CONFIG": node.config} | more


@pytest.fixture
def call(node, caller):
    node.describe({"sms": 1})

    def run(*options, **more):
        return subprocess.run(
            [caller, *options], env=variables_for(node, **more), input="", capture_output=True, text=True
        )

    return run


def processes_of(node):
    """The names of the live processes that were started for this node, by id."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if bytes(node.config) in (process / "environ").read_bytes():
                found[int(process.name)] = (process / "comm").read_text().strip()
        except OSError:
            continue
    return found


def wait_for_probe(node):
    wait_until(lambda: "gpuenv-probe" in processes_of(node).values(), "the probe")


@pytest.mark.parametrize("example", [EXAMPLES / "check.c", EXAMPLES / "check.py", ROOT / "test/stored/check.py"])
def test_the_examples_report_a_healthy_gpu_and_a_bad_one(node, example):
    command = [sys.executable, example]
    if example.suffix == ".c":
        command = [build(node.installation.prefix, example, node.directory / "check")]
    assert subprocess.run(command, env=variables_for(node), capture_output=True).returncode == 0
    node.describe({"2.stuck_one_at": 0.5})
    result = subprocess.run(command, env=variables_for(node), capture_output=True, text=True)
    assert (result.returncode, result.stdout[:43]) == (1, "GPU 2 failed memory: 1 word read back wrong")


def test_trouble_of_gpuenvs_own_is_no_problem_of_a_gpu(node, call):
    copy = node.directory / "copied"
    copy.mkdir()
    shutil.copy(node.installation.prefix / "lib/libgpuenv.so.1", copy)
    assert call(LD_LIBRARY_PATH=copy).returncode == 3
    copy = copy.rename(node.directory / "lib")
    assert call(LD_LIBRARY_PATH=copy).returncode == 3
    write(node.directory / "bin/gpuenv", "#!/bin/sh\nexit 1", executable=True)
    assert call(LD_LIBRARY_PATH=copy).returncode == 3


def test_nor_is_a_report_that_cannot_be_printed(node):
    command = [node.installation.gpuenv, "--config", node.config, "check", "--level", "passive"]
    with Path("/dev/full").open("w") as full:
        assert subprocess.run(command, env={}, stdout=full, stderr=subprocess.DEVNULL).returncode == 3


def test_a_broken_config_is_bad_usage(node, call):
    write(node.config, "{")
    result = call()
    assert (result.returncode, str(node.config) in result.stderr) == (2, True)


def test_the_library_tests_the_same_nccl_as_the_command(node, env, call):
    shutil.copy(node.directory / "libnccl.so.2", env.add_torch().nccl)
    assert Verdict(call(**env.variables)).check("nccl") == node.check(**env.variables).check("nccl")
    assert Verdict(call("python", env.python)).check("nccl").endswith(f"({env.nccl})")


@pytest.mark.parametrize(
    ("gpus", "expected"),
    [("1", {"1": 1}), ("2,0,2", {"0": 3, "2": 2}), (f"{uuid(1)[:12]},{uuid(3)}", {"0": 3, "1": 1})],
)
def test_gpus_are_chosen_by_the_callers_numbers_or_by_uuid(node, call, gpus, expected):
    verdict = Verdict(call("gpus", gpus, CUDA_VISIBLE_DEVICES="3,1,2"))
    assert verdict.outcome == (0, "passed")
    assert {gpu["gpu"]: gpu["uuid"] for gpu in verdict.report["gpus"]} == {n: uuid(g) for n, g in expected.items()}
    assert node.log("context") == sorted(map(uuid, expected.values()))


def test_the_callers_numbers_follow_cudas_own_order(node, call):
    node.describe({"sms": 1, "fastest_last": 1})
    assert [gpu["uuid"] for gpu in Verdict(call("gpus", "0")).report["gpus"]] == [uuid(3)]


@pytest.mark.parametrize(
    "options", ["gpus 2", f"gpus 0,{uuid(2)}", "gpus GPU-", "gpus 0,", "gpus x", "gpus 0 nodes all"]
)
def test_a_choice_that_cannot_be_met_is_bad_usage(node, call, options):
    result = call(*options.split(), CUDA_VISIBLE_DEVICES="0,1")
    assert (result.returncode, result.stdout, node.log("context")) == (2, "", [])


def test_a_signal_handler_cancels_the_check_and_no_process_is_left(node, caller):
    node.describe(HANGS)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([caller, "timeout", "3600"], env=variables_for(node), **pipes) as process:
        try:
            wait_for_probe(node)
            process.send_signal(signal.SIGUSR1)
            wait_until(lambda: list(processes_of(node)) == [process.pid], "the check to end")
            assert (process.communicate(timeout=60)[0], process.returncode) == (b"", 3)
        finally:
            process.kill()


def test_cancelling_before_a_run_stops_only_that_one(node):
    library = ctypes.CDLL(node.installation.prefix / "lib/libgpuenv.so.1")
    library.gpuenv_check_new.restype = ctypes.c_void_p
    check = ctypes.c_void_p(library.gpuenv_check_new())
    library.gpuenv_check_set(check, b"config", bytes(node.config))
    library.gpuenv_check_set(check, b"level", b"passive")
    library.gpuenv_check_cancel(check)
    assert [library.gpuenv_check_run(check), library.gpuenv_check_run(check)] == [3, 0]
    library.gpuenv_check_free(check)


def in_python(node, code, python=sys.executable):
    variables = variables_for(node)
    del variables["LD_LIBRARY_PATH"]  # The module finds its own tree's library.
    return {"args": [python, "-B", "-c", f"import gpuenv, json, os, pathlib\n{code}"], "env": variables}


def test_the_module_gives_the_results_and_the_reports(node):
    node.describe({"sms": 1, "2.ecc_uncorrected": 1})
    code = f"print(json.dumps(gpuenv.check(gpus=[1, 2], level='passive', config=pathlib.Path('{node.config}'))))"
    verdict, results, text, whole = json.loads(subprocess.check_output(**in_python(node, code)))
    assert (verdict, whole["verdict"], [gpu["gpu"] for gpu in whole["gpus"]]) == ("failed", "failed", ["1", "2"])
    ((name, gpu, _, message, next_step),) = (result for result in results if result[2] == "failed")
    assert (name, gpu, message in text, next_step in text) == ("ecc", "2", True, True)


@pytest.mark.parametrize("option", ["level='thorough'", "gpus=[]", "gpus=[9]", "config='/absent'"])
def test_the_module_raises_an_error_for_bad_usage(node, option):
    result = subprocess.run(**in_python(node, f"gpuenv.check({option})"), capture_output=True, text=True)
    assert result.stderr.splitlines()[-1].startswith("ValueError: ")


def test_ctrl_c_cancels_the_modules_check(node):
    node.describe(HANGS)
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    code += "try: gpuenv.check(timeout=3600)\nexcept KeyboardInterrupt: print('interrupted'); os.read(0, 1)"
    with subprocess.Popen(**in_python(node, code), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            wait_for_probe(node)
            process.send_signal(signal.SIGINT)
            wait_until(lambda: list(processes_of(node)) == [process.pid], "the check to end")
            assert process.communicate(timeout=60)[0] == b"interrupted\n"
        finally:
            process.kill()


def test_a_venv_gets_the_module_as_the_manual_says_and_its_own_nccl_is_tested(node, env):
    shutil.copy(node.directory / "libnccl.so.2", env.add_torch().nccl)
    node.describe({"gpus": 1, "sms": 1})
    blocks = dict(re.findall(r"(?s)```(\w+)\n(.*?)```", (ROOT / "docs/c-api.md").read_text()))
    files = node.installation.prefix / "lib/pkgconfig"
    output_of("sh", "-c", blocks["sh"], env=env.variables | {"PKG_CONFIG_PATH": files})
    code = blocks["python"] + "print(report.verdict, [result.message for result in report.results])"
    printed = output_of(env.python, "-B", "-c", code, env={"GPUENV_CONFIG": node.config})
    assert (printed.split()[0], f"({env.nccl})" in printed) == ("passed", True)


def test_the_module_is_marked_as_typed_and_has_the_syntax_of_python_3_6(host):
    package = host.prefix / "lib/gpuenv/python/gpuenv"
    assert (package / "py.typed").is_file()
    ast.parse((package / "__init__.py").read_text(), feature_version=(3, 6))


def test_the_library_exports_only_its_versioned_api(host):
    listing = subprocess.run(
        ["nm", "-Dj", "--defined-only", host.prefix / "lib/libgpuenv.so.1"], capture_output=True, text=True
    )
    symbols = set(listing.stdout.split()) - {"GPUENV_1"}
    header = (host.prefix / "include/gpuenv/gpuenv.h").read_text()
    assert len(symbols) == 12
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
