"""The preload library is in every process of a job, and no program can tell."""

import os
import platform
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from test.support import environment, output
from tools import deps
from tools.files import BUILD, ROOT, write
from tools.tiny_libraries import library, nccl

CALLER = Path(__file__).with_name("caller.c")
SOURCES = sorted((ROOT / "libgpuenv/shadow").glob("*.c"))
PRELOAD = BUILD / "lib/gpuenv/libgpuenv_shadow.so"


def build(*command):
    subprocess.run(command, check=True)
    return command[-1]


@pytest.fixture
def under_profile(host, scratch):
    host.configure({"profiles": {"p": {"nccl": nccl(scratch / "site")}}})
    return lambda *command, **variables: host.cli("run", "p", "--", *command, env=variables)


@pytest.mark.parametrize("machine", ["own", "aarch64"])
@pytest.mark.parametrize("flags", [["-O0"], ["-O2", "-fstack-protector-all"]])
def test_a_callers_runpath_errno_and_dlerror_are_unchanged_in_any_build(tmp_path, machine, flags):
    if machine == "aarch64" and platform.machine() != "x86_64":
        pytest.skip("the cross compiler and the emulator are installed only on x86-64")
    cc = "cc" if machine == "own" else "aarch64-linux-gnu-gcc"
    preload = build(
        cc, "-D_GNU_SOURCE", f"-I{ROOT}/libgpuenv", "-shared", "-fPIC", *flags, *SOURCES, "-o", tmp_path / "preload.so"
    )
    caller = build(cc, CALLER, "-Wl,-rpath,$ORIGIN/own", "-o", tmp_path / "caller")
    for name in ("own/libplugin.so", "own/libnccl.so.2", "site/libnccl.so.2"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        build(cc, "-shared", f"-Wl,-soname,{Path(name).name}", "-xc", "/dev/null", "-o", tmp_path / name)

    def run(*names, **variables):
        settings = [f"{name}={value}" for name, value in variables.items()]
        start = ["env", *settings]
        if machine == "aarch64":
            start = [
                "qemu-aarch64",
                "-L",
                "/usr/aarch64-linux-gnu",
                *(part for one in settings for part in ("-E", one)),
            ]
        return output(subprocess.run([*start, caller, *names], capture_output=True, text=True))

    names = [
        "libplugin.so",
        "$ORIGIN/own/libplugin.so",
        "libabsent.so",
        "/absent/libx.so",
        str(CALLER),
        "",
        "libm.so.6",
        "libcudnn.so.1",
    ]
    active = {
        "LD_PRELOAD": preload,
        "SLURM_GPUENV_NOTES": "0" * 32 + ":1",
        "GPUENV_NCCL": tmp_path / "site/libnccl.so.2",
    }
    assert run(*names, **active) == run(*names)
    assert run(*names).startswith(f"errno 33, dlerror none, file {tmp_path}/own/libplugin.so")
    assert run("libnccl.so.2", **active) == f"errno 33, dlerror none, file {tmp_path}/site/libnccl.so.2"


def test_it_needs_only_an_old_libc_and_exports_only_its_wrappers():
    listing = subprocess.run(["objdump", "-pT", PRELOAD], capture_output=True, text=True).stdout
    assert set(re.findall(r"NEEDED +(\S+)", listing)) <= {"libc.so.6", "libdl.so.2", "ld-linux-aarch64.so.1"}
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", listing)) <= 17
    assert sorted(re.findall(r"\.text.* (\w+)\n", listing)) == [
        "__asan_default_options",
        "__gmon_start__",
        "dlerror",
        "dlopen",
        *(f"exec{kind}" for kind in ("l", "le", "lp", "v", "ve", "vp", "vpe")),
        "gpuenv_under_loader_lock",
        "posix_spawn",
        "posix_spawnp",
    ]


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_sanitized_program_runs_even_if_the_script_replaces_its_options(host, scratch, under_profile, sanitizer):
    program = build("cc", f"-fsanitize={sanitizer}", CALLER, "-o", scratch / "caller")
    command = [
        "setarch",
        "-R",
        program,
        "libm.so.6",
    ]  # Older sanitizers fail under some kernels' address randomization.
    expected = output(host.run(*command))
    assert (
        output(under_profile(*command))
        == output(under_profile("env", "ASAN_OPTIONS=verbosity=0", *command))
        == expected
    )


def test_a_program_under_jemalloc_runs_and_keeps_its_preload_first(scratch, under_profile):
    program = build("cc", CALLER, "-o", scratch / "caller")
    jemalloc = next(Path("/usr/lib").glob("*/libjemalloc.so.2"))
    assert output(under_profile(program, "libnccl.so.2", LD_PRELOAD=jemalloc)).endswith(f"{scratch}/site/libnccl.so.2")
    job = environment(under_profile("env", "-0", LD_PRELOAD=jemalloc))
    assert job["LD_PRELOAD"].split(":")[0] == str(jemalloc)


@pytest.mark.parametrize("opened", ["libm.so.6", "libresolv.so.2"], ids=["loaded already", "new"])
def test_a_child_that_is_forked_while_a_thread_calls_dlopen_does_not_hang(scratch, under_profile, opened):
    program = build("cc", "-pthread", Path(__file__).with_name("forker.c"), "-o", scratch / "forker")
    assert output(under_profile(program, opened)) == "0 of 300 children failed"


def test_a_setuid_program_runs_silently_without_it(scratch, under_profile):
    if os.getuid() != 0 or os.statvfs(scratch).f_flag & os.ST_NOSUID:
        pytest.skip("only root can make a program that is setuid to another user, and not on a nosuid file system")
    program = Path(shutil.copy("/bin/cat", scratch))
    program.chmod(0o4755)
    result = under_profile(program, "/proc/self/maps")
    assert "libc.so" in output(result)
    assert "libgpuenv" not in result.stdout
    assert result.stderr == ""


def test_a_program_that_is_built_on_musl_runs_as_without_it(host, scratch, under_profile):
    source = "#include <dlfcn.h>\nint main(int count, char** names) { return dlopen(names[1], RTLD_NOW) ? 0 : 3; }"
    program = build("musl-gcc", write(scratch / "opener.c", source), "-o", scratch / "opener")
    own = build("musl-gcc", "-shared", "-xc", "/dev/null", "-o", scratch / "libown.so")
    for name, status in {own: 0, "libabsent.so": 3}.items():
        results = host.run(program, name), under_profile(program, name)
        assert [(result.returncode, result.stderr) for result in results] == [(status, "")] * 2


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the old glibc is installed only for x86-64")
def test_a_program_that_brings_an_old_glibc_runs_as_without_it(under_profile):
    root = deps.dependency("glibc-2.17") / "x86_64-conda-linux-gnu/sysroot"
    loader = [root / "lib64/ld-2.17.so", "--library-path", root / "lib64"]
    assert output(under_profile(*loader, root / "usr/bin/getconf", "GNU_LIBC_VERSION")) == "glibc 2.17"


def test_a_damaged_file_is_left_to_the_real_loader(tmp_path):
    caller = build("cc", CALLER, "-o", tmp_path / "caller")
    whole = library(tmp_path / "libwhole.so", needs=["libm.so.6"], runpath="$ORIGIN").read_bytes()
    chance = random.Random(1)
    cut = [whole[:size] for size in range(0, len(whole), 331)]
    mangled = [
        whole[:at] + b"\xff" * 4 + whole[at + 4 :] for at in [*chance.sample(range(len(whole) - 4), 40), 32, 40, 56, 60]
    ]
    active = {"LD_PRELOAD": PRELOAD, "GPUENV_NCCL": nccl(tmp_path / "site")}
    for content in cut + mangled:
        (tmp_path / "libbad.so").write_bytes(content)
        bare, preloaded = (
            subprocess.run([caller, tmp_path / "libbad.so"], env=variables, capture_output=True)
            for variables in ({}, active)
        )
        assert (preloaded.returncode, preloaded.stdout) == (bare.returncode, bare.stdout)
