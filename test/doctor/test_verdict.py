"""What doctor checks when it is not told, and when it may say that all is well."""

import json
import re

import pytest

from test.support import on_terminal, output
from tools.files import write
from tools.tiny_env import TAG, TinyEnv
from tools.tiny_libraries import library

PARTITIONS = [
    {"match": "old", "gpu": {"arch": "sm_61", "driver": "550.90.07"}},
    {"match": "newer", "gpu": {"arch": "sm_80", "driver": "550.90.07"}},
    {"match": "cpu"},
]


def test_an_environment_without_gpu_software_is_unchecked(host, env):
    result = host.cli("doctor", env=env.variables)
    assert (result.returncode, result.stdout.splitlines()[0]) == (3, "Nothing was checked.")


def test_a_mistyped_partition_is_refused(host, env):
    host.configure({"partitions": PARTITIONS})
    result = host.cli("doctor", "-p", "nwer", env=env.add_torch().variables)
    assert result.returncode == 2
    assert "no partition" in result.stderr
    assert "newer" in result.stderr


def test_an_ignored_finding_does_not_count(env, doctor):
    env.add_torch().break_nccl()
    doctor(env).only("wheels-overwrite", "error")
    assert doctor(env, "--ignore", "skipped", "--ignore", "wheels-overwrite").json["verdict"] == "passed"


def test_a_harmless_shared_file_does_not_hide_a_harmful_one(env, doctor, import_error):
    env.add_torch().break_nccl()
    harmless = library(env.wheel("nccl") / "libaux.so.1")
    env.record("nvidia-nccl-cu11", "2.14.3", harmless, env.nccl)
    env.record("nvidia-nccl-cu12", "2.20.5", harmless, env.nccl)
    assert "ncclCommRegister" in import_error(env, "import torch")
    doctor(env).only("wheels-overwrite", "error", "ncclCommRegister")


def test_a_library_larger_than_the_memory_limit_is_not_called_damaged(host, env):
    env.add_torch()
    with (env.site / "torch/lib/libtorch_cuda.so").open("r+b") as file:
        file.truncate(2 << 30)
    script = 'ulimit -v 1048576 && "$0" doctor'
    assert output(host.run("bash", "-c", script, host.gpuenv, env=env.variables)).startswith("No problem found.")


@pytest.mark.parametrize("options", [["-p", "old,newer"], ["--all-partitions"]])
def test_the_table_says_where_an_environment_runs(host, env, options):
    host.configure({"partitions": PARTITIONS})
    result = host.cli("doctor", *options, env=env.add_torch(gpu=["sm_80"]).variables)
    _, old, newer = result.stdout.splitlines()
    assert old.split()[:7] == ["old", "sm_61", "550.90", "This", "will", "not", "work:"]
    assert newer.split() == ["newer", "sm_80", "550.90", "No", "problem", "found."]
    assert result.returncode == 1


def test_a_broken_partition_has_its_own_row_in_the_table(host, env):
    rules = [{"match": "typo", "defualt": "p"}, {"match": "gone", "default": "p", "gpu": {"arch": "sm_80"}}]
    host.configure({"profiles": {"p": {"cuda": "/absent"}}, "partitions": [*rules, *PARTITIONS]})
    result = host.cli("doctor", "--all-partitions", env=env.add_torch(gpu=["sm_80"]).variables)
    _, typo, gone, _, newer = result.stdout.splitlines()
    assert re.match("typo .* Nothing was checked.*defualt", typo)
    assert re.match("gone .* Nothing was checked.*/absent", gone)
    assert newer.endswith("No problem found.")


@pytest.mark.parametrize(("name", "arch"), [("A100", "sm_80"), ("h100", "sm_90"), ("Tesla P4", "sm_61")])
def test_a_gpu_can_be_given_by_its_name(env, doctor, name, arch):
    assert doctor(env, "--gpu", name).json["gpu"]["architectures"] == [arch]


@pytest.mark.parametrize("place", [".venv", ".pixi/envs/default"])
def test_a_projects_environment_is_found_unless_another_is_active(host, scratch, env, place):
    own = TinyEnv(scratch / "project" / place, conda=place != ".venv")
    (scratch / "project/src").mkdir()
    write(scratch / "project/pyproject.toml", "")

    def checked(directory, *options, **variables):
        result = host.run("env", "-C", directory, host.gpuenv, "doctor", "--json", *options, env=variables)
        return json.loads(result.stdout)["python"]["path"]

    assert checked(scratch / "project/src") == checked("/", scratch / "project") == str(own.python)
    assert checked(scratch / "project", **env.variables) == str(env.python)


def test_a_native_program_is_checked_like_a_package(host, scratch, env, doctor):
    cudart = library(scratch / "lib/libcudart.so.12")
    program = host.home / "native"
    source = write(scratch / "main.c", "int main(void) { return 0; }")
    output(host.run("cc", source, "-o", program, "-Wl,--no-as-needed", cudart))
    assert "libcudart.so.12" in host.run(program).stderr
    doctor(env, program).only("missing-library", "error", "libcudart.so.12")
    assert doctor(env, program, LD_LIBRARY_PATH=cudart.parent).json["verdict"] == "passed"


@pytest.mark.parametrize("flags", [[], ["-Wl,-z,nodefaultlib"]])
def test_nodefaultlib_hides_the_systems_libraries_as_it_does_for_the_loader(host, scratch, env, doctor, flags):
    program = host.home / "native"
    source = write(scratch / "main.c", "int main(void) { return 0; }")
    output(host.run("cc", source, "-o", program, *flags))
    assert ("libc.so.6" in host.run(program).stderr) == bool(flags)
    assert [problem["id"] for problem in doctor(env, program).problems] == ["missing-library"] * len(flags)


def test_colour_is_only_for_a_terminal_that_wants_it(host, env):
    variables = env.add_torch().break_nccl().variables | {"TERM": "xterm"}
    assert "\x1b[31m" in on_terminal(host, host.gpuenv, "doctor", env=variables)
    assert "\x1b" not in on_terminal(host, host.gpuenv, "doctor", env=variables | {"NO_COLOR": "1"})
    assert "\x1b" not in host.cli("doctor", env=variables).stdout


def test_an_import_that_works_overrules_the_files(env, doctor):
    cudart = library(env.prefix / "private/libcudart.so.12")
    module = library(env.site / f"solver/_core.{TAG}.so", needs=[cudart])
    env.record("solver", "1.0", module)
    env.package("solver", cudart, module)
    doctor(env).only("missing-library", "error", "libcudart.so.12")
    assert doctor(env, "--run").problems == []
