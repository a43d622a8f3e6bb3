"""A conda environment with its own nvcc and gcc, under a partition's default profile."""

import json

import pytest

from test.support import KERNEL, modulefile, output
from tools import deps
from tools.files import write
from tools.stand_ins import conda_env

# As many Makefiles do it.
BUILD = '"${CUDA_HOME:-$CONDA_PREFIX}/bin/nvcc" -Wno-deprecated-gpu-targets -ccbin "$CXX" -c a.cu'
TOOLCHAIN = "command -v nvcc; env | grep -E '^(CC|CXX|CUDA[A-Z_]*|NVCC\\w*|CPATH|(LD_)?LIBRARY_PATH|XLA_FLAGS)=' | sort"


@pytest.fixture(params=["paths", "modules"])
def activate(request, cluster, scratch, cu124):
    """Gives partition gpu a default with CUDA 12.4, which refuses the environment's gcc 14."""
    profile = {"cuda": cu124, "host_compiler": deps.HOST_COMPILER}
    if request.param == "modules":
        lines = [f"setenv CUDA_HOME {cu124}", f"prepend-path PATH {cu124}/bin", f"prepend-path CPATH {cu124}/include"]
        modulefile(scratch / "modules", "cuda", *lines)
        profile = {"modules": {"init": deps.module_init("lmod"), "use": scratch / "modules", "load": "cuda"}}
    profile["env"] = {"set": {"MARK": "1"}}
    cluster.configure({"profiles": {"p": profile}, "partitions": [{"match": "gpu", "default": "p"}]})
    write(scratch / "a.cu", KERNEL)
    conda = deps.dependency("conda") / "etc/profile.d/conda.sh"
    return f"cd {scratch}; . {conda}; conda activate {deps.dependency('conda-toolchain')}"


def test_a_default_leaves_the_toolchain_of_an_active_environment_alone_and_a_name_does_not(
    cluster, scratch, activate, cu124
):
    script = write(scratch / "job.sh", f"{BUILD} && {TOOLCHAIN}")

    def job(options, command=f"bash {script}"):
        return cluster.run("bash", "-c", f"{activate}; srun -p gpu {options} {command}")

    under_default = job("")
    assert (output(under_default), under_default.stderr) == (output(job("--gpuenv=none")), "")
    mark, whole, left_alone = output(job("", "sh -c 'echo $MARK; gpuenv status'")).splitlines()
    assert (mark, whole) == ("1", 'Profile "p" is active and complete.')
    assert f"it does not replace the compilers of {deps.dependency('conda-toolchain')}." in left_alone
    assert output(job("", "srun --overlap --gpuenv=p printenv CUDA_HOME")) == str(cu124)


def test_when_the_script_activates_it_the_build_works_as_under_none(cluster, scratch, activate):
    script = f"""{activate}; {BUILD} && {TOOLCHAIN} | grep -vE '^(CUDA(_HOME|_PATH|_ROOT|CXX)|XLA_FLAGS)='
        gpuenv status >/dev/null"""
    under_default, bare = (cluster.batch(script, "-p", "gpu", *option) for option in ([], ["--gpuenv=none"]))
    assert (under_default.state, under_default.output) == ("COMPLETED", bare.output)


def test_status_and_doctor_name_a_clash_with_the_scripts_own_cuda_home_and_their_cure_works(cluster, scratch, activate):
    script = f"""{activate}; export CUDA_HOME={deps.dependency("cuda-12.9")}; unset MARK
        gpuenv status >status.txt; echo "status $?"; gpuenv doctor --json >doctor.json
        eval "$(python3 -c 'import json; print(json.load(open("doctor.json"))["findings"][0]["fix"])')"
        {BUILD}; echo "build $? ${{CUDA_HOME-$CONDA_PREFIX}}"
    """
    lines = cluster.batch(script, "-p", "gpu").output.splitlines()
    assert lines == ["status 1", f"build 0 {deps.dependency('conda-toolchain')}"]
    (clash,) = (
        item for item in json.loads((scratch / "doctor.json").read_text())["findings"] if item["severity"] != "note"
    )
    assert clash["id"] == "toolchain-clash"
    assert "has its own nvcc, but CUDA_HOME is" in clash["message"]
    assert (
        f"{clash['message']}; to use only the environment's, run: {clash['fix'].split('  #')[0]}"
        in (scratch / "status.txt").read_text()
    )


def test_an_environment_with_only_a_gcc_keeps_it_and_gets_the_toolkit(cluster, scratch, cu124):
    prefix = conda_env(scratch / "env")
    profile = {"cuda": cu124, "host_compiler": deps.HOST_COMPILER}
    cluster.configure({"profiles": {"p": profile}, "partitions": [{"match": "gpu", "default": "p"}]})
    own = {"CONDA_PREFIX": prefix, "PATH": f"{prefix}/bin:/usr/bin", "CC": prefix / "bin/cc", "CXX": prefix / "bin/c++"}
    result = cluster.run("srun", "-p", "gpu", "printenv", "CC", "CXX", "CUDA_HOME", env=own)
    assert output(result).split() == [str(own["CC"]), str(own["CXX"]), str(cu124)]
