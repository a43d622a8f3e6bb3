"""CUDA_HOME and its siblings follow the first nvcc on PATH, for the programs that a script starts."""

import pytest

from test.support import output
from tools.files import write
from tools.stand_ins import stand_in_toolkit
from tools.tiny_libraries import library

SHOW = "printenv CUDA_HOME CUDA_PATH CUDA_ROOT CUDACXX XLA_FLAGS"


def named(root):
    return [str(root)] * 3 + [f"{root}/bin/nvcc", f"--xla_gpu_cuda_data_dir={root}"]


@pytest.fixture
def toolkits(scratch):
    roots = [stand_in_toolkit(scratch / f"cuda-{release}", release) for release in ("12.9", "11.8")]
    for root in roots:
        (root / "nvvm/libdevice").mkdir(parents=True)
        library(root / "lib64/libcudart.so.12")
    return roots


@pytest.fixture(params=["--gpuenv=p", "--partition=gpu"])
def job(request, cluster, toolkits):
    def run(shell, script, **settings):
        profile = {"cuda": toolkits[0], **settings}
        cluster.configure({"profiles": {"p": profile}, "partitions": [{"match": "gpu", "default": "p"}]})
        result = cluster.run("srun", request.param, *shell.split(), "-c", script)
        assert result.stderr == ""
        return output(result).splitlines()

    return run


@pytest.mark.parametrize(("shell", "shadow"), [("bash", "preload"), ("bash", "path"), ("sh", "preload")])
def test_they_follow_there_and_back(job, toolkits, shell, shadow):
    own, other = toolkits
    script = f"old=$PATH; export PATH={other}/bin:$PATH; {SHOW}; PATH=$old:{other}/bin; {SHOW}"
    assert job(shell, script, shadow=shadow) == named(other) + named(own)


def test_a_bash_script_sees_them_itself(job, toolkits):
    assert job("bash -eu", f"PATH={toolkits[1]}/bin:$PATH; echo $CUDA_HOME") == [str(toolkits[1])]


def test_a_long_loop_ends_the_watch_that_would_slow_it_and_programs_still_follow(job, toolkits):
    script = f"for i in {{1..400}}; do :; done; trap -p DEBUG; PATH={toolkits[1]}/bin:$PATH; {SHOW}"
    assert job("bash -eu", script) == named(toolkits[1])


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_what_the_script_set_stays_and_half_a_toolkit_is_not_followed(job, scratch, toolkits, shell):
    own, other = toolkits
    write(scratch / "half/bin/nvcc", "#!/bin/sh\n", True)
    script = f"""PATH={scratch}/half/bin:$PATH; {SHOW}
        export CUDA_HOME=/mine XLA_FLAGS="--a $XLA_FLAGS"; PATH={other}/bin:$PATH; {SHOW}"""
    assert job(shell, script) == [*named(own), "/mine", *named(other)[1:4], f"--a {named(other)[4]}"]


def test_what_the_script_set_outlives_the_profile_even_if_gpuenv_had_set_the_same(job, toolkits):
    script = f"""export PATH={toolkits[1]}/bin:$PATH
        export CUDA_HOME={toolkits[1]}
        gpuenv run none sh -c 'echo $CUDA_HOME ${{CUDA_PATH-unset}}'"""
    assert job("bash", script) == [f"{toolkits[1]} unset"]


def test_a_program_is_started_just_as_it_would_have_been(job, scratch, toolkits):
    text = '#!/bin/sh -e\nread -r line; echo "$0|$1|$2|$#|$line|$(cat /proc/$$/comm)|$CUDA_HOME"; exit 7\n'
    program = write(scratch / "tool", text, True)
    script = f"""echo input | PATH={toolkits[1]}/bin:$PATH {program} '' '--help a'; echo $?
        PATH={toolkits[1]}/bin:$PATH /bin/bash -c '(exec -a other /bin/cat /proc/self/cmdline) | tr -c a-z /'"""
    assert job("sh", script) == [f"{program}||--help a|2|input|tool|{toolkits[1]}", "7", "other//proc/self/cmdline/"]


def test_the_watch_leaves_a_scripts_own_state_and_trace_alone(cluster, scratch, toolkits):
    cluster.configure({"profiles": {"p": {"cuda": toolkits[0]}}})
    script = f"""set -x; [[ ab =~ (b) ]]; : last; echo $_; PATH={toolkits[1]}/bin:$PATH
        false | true; echo ${{PIPESTATUS[*]}} ${{BASH_REMATCH[1]}}; PATH=/bin:$PATH false; echo $?
        set +x; trap 'echo own' DEBUG; PATH=/bin:$PATH; :"""
    results = [cluster.run("srun", f"--gpuenv={name}", "bash", "-c", script) for name in ("p", "none")]
    assert results[0].stdout == results[1].stdout
    assert results[0].stderr.count("\n") == results[1].stderr.count("\n")
