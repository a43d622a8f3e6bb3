"""Which of a job's programs decide where it goes under auto, and which profile it gets."""

import subprocess

import pytest

from test.doctor.native import program
from test.mixed.conftest import install_filter
from test.mixed.test_placement import doctor, script_for, submit_held
from test.support import Like, output
from tools import deps
from tools.files import write
from tools.tiny_libraries import fatbin

AUTO = ["-p", "gpu", "-G1", "--gpuenv=auto"]

pytestmark = pytest.mark.usefixtures("site")


def solver(path, *objects):
    """A program that is linked from objects with these builds."""
    code = write(path.with_suffix(".code"), "")
    code.write_bytes(b"".join(fatbin(*builds.split()) for builds in objects))
    section = f'__asm__(".pushsection .nv_fatbin,\\"a\\"\\n.incbin \\"{code}\\"\\n.popsection");'
    where = '#include <stdio.h>\n#include <stdlib.h>\nint main(void) { puts(getenv("SLURMD_NODENAME")); }\n'
    return program(path, source=where + section)


def script(scratch, text):
    write(scratch / "k.cu", "")
    write(scratch / "train.py", "import torch")
    return write(scratch / "job", f"#!/bin/bash\n#SBATCH {' '.join(AUTO)} --array=0\ncd {scratch}\n{text}\n")


def test_a_native_command_is_judged_and_not_the_python_beside_it(mixed, torches, scratch):
    old = solver(scratch / "old", "sm_70")
    venv = {"VIRTUAL_ENV": torches["13"].prefix, "PATH": f"{torches['13'].prefix}/bin:{mixed.environment['PATH']}"}
    assert output(mixed.run("srun", *AUTO, "-w", "v1", old, env=venv)) == "v1"
    refused = mixed.run("srun", *AUTO, "-w", "a1", "nice", old)
    assert (refused.returncode, refused.stderr) == (1, Like("...no code for sm_80...--constraint=v100..."))

    install_filter(mixed)
    wrapper = write(scratch / "wrapper", '#!/bin/bash\nexec "$(dirname "$0")/old"\n', True)
    for tool, *command in (("srun", old), ("srun", wrapper), ("salloc", "srun", old)):
        placed = mixed.run(tool, *AUTO, *command, env=venv)
        assert placed.stderr == Like("...kept off h01...a1...") or "not judged" in placed.stderr


def test_a_job_is_kept_off_the_nodes_that_suit_none_of_the_programs_that_it_may_start(mixed, torches, scratch):
    install_filter(mixed)
    old, new = (f"{torches[name].python} train.py" for name in ("12", "13"))
    activate = f"source {torches['13'].prefix}/bin/activate\n"
    write(scratch / "plain.py", "import csv, os\n")
    solver(scratch / "for-v100", "sm_70")
    for text, left in (
        (f"if [ ! -f done-$SLURM_ARRAY_TASK_ID ]; then {new}; fi", "gpu v1"),
        (f"case $SLURM_ARRAY_TASK_ID in 0) {new};; 1) {old};; esac", "gpu"),
        (activate + "make train", "gpu v1"),
        (activate + "seq 2 | xargs -n1 python train.py", "gpu v1"),
        (activate + "python -m pip install -q wandb==0.17; python train.py", "gpu v1"),
        (activate + "python -m pip install -r requirements.txt; python train.py", "gpu"),
        (f"CUDA_VISIBLE_DEVICES= {new}\n{old}", "gpu"),
        (f"if [[ $SLURMD_NODENAME == v* ]]; then exec {old}; fi\n{new}", "gpu"),
        (f"{activate}python -m json.tool k.cu; python plain.py; {old}", "gpu"),
        (f"{activate}python plain.py", "gpu v1"),
        ("ln -sf other for-v100; ./for-v100", "gpu"),
        ("make; ./for-v100", "gpu"),
    ):
        assert submit_held(mixed, script(scratch, text))[1] == left, text


def test_doctor_gives_the_option_for_a_program_that_may_start_and_all_else_that_must_change(mixed, torches, scratch):
    new = f"{torches['13'].python} train.py"
    report, _ = doctor(mixed, script(scratch, f"if [ ! -f done-$SLURM_ARRAY_TASK_ID ]; then {new}; fi"))
    assert (report["option"], report["findings"][0]["fix"]) == ("--constraint=zen3", Like("submit...zen3"))
    report, _ = doctor(mixed, write(scratch / "job", script_for(torches["13"].prefix, "#SBATCH -N3")))
    assert report["findings"][0]["fix"] == Like("only 2 nodes fit, so ask for at most 2, and submit...zen3")
    assert doctor(mixed, script(scratch, f"CUDA_VISIBLE_DEVICES= {new}"))[1]["v1"] != "failed"
    report, _ = doctor(mixed, script(scratch, "make train"))
    assert [one["message"] for one in report["findings"]] == [Like("...line 4: ...commands that make starts")]


def test_a_script_that_compiles_is_judged_by_its_options_and_not_by_the_last_build(mixed, site, scratch):
    solver(scratch / "k", "sm_90")
    cuda_13 = site["profiles"]["cu130"]["cuda"]
    for_all = script(scratch, "nvcc -arch=sm_70 k.cu -o k; ./k")
    assert mixed.batch(for_all.read_text(), "-w", "a1").output == Like('...auto chose "cu124"...')
    refused = mixed.batch(script(scratch, "nvcc -arch=sm_80 k.cu -o k; ./k").read_text(), "-w", "v1")
    assert (refused.state, refused.output) == ("FAILED", Like("...no code for sm_70...--constraint=zen3..."))
    assert doctor(mixed, scratch / "job")[1] == {"v1": "failed", "h01": "unchecked", "a1": "unchecked"}

    install_filter(mixed)
    for text, left in (
        ("nvcc -arch=sm_$CUDAARCHS k.cu -o k; ./k", "gpu"),
        ("nvcc -arch=sm_80 k.cu -o k-$SLURM_JOB_ID; echo $SLURM_JOB_NAME $RANDOM; srun ./k-$SLURM_JOB_ID", "gpu v1"),
        ("nvcc -arch=sm_80 k.cu -o for-later", "gpu"),
        (f"PATH={cuda_13}/bin:$PATH; nvcc k.cu; ./a.out", "gpu v1"),
    ):
        assert submit_held(mixed, script(scratch, text))[1] == left, text


def test_a_job_does_not_fail_for_a_framework_that_its_program_does_not_name(mixed, site, torches, scratch):
    site["partitions"] = [{"match": "gpu", "default": "cu124", "gpu": {"arch": "sm_70", "driver": "535"}}]
    mixed.configure(site)
    for code, state in (("#!/envs/torch/python\nprint('cupy on a gpu')", "COMPLETED"), ("print('torch')", "FAILED")):
        result = mixed.batch(f"{torches['13'].python} {write(scratch / 'work.py', code)}", *AUTO)
        assert result.state == state, result.output


def test_doctor_warns_of_a_program_whose_objects_are_for_different_gpus(mixed, scratch):
    def findings(*objects):
        report, _ = doctor(mixed, solver(scratch / "solver", *objects), "-p", "gpu")
        return [(one["severity"], one["message"]) for one in report["findings"] if one["id"] == "no-gpu-code"]

    assert findings("sm_70 sm_80 sm_90", "sm_80 compute_80") == [("warning", Like("on v1...only for ...sm_80..."))]
    assert findings("sm_70", "sm_80 compute_80") == []

    source = write(scratch / "k.cu", "__global__ void k() {}\nint main() { k<<<1, 1>>>(); }")
    nvcc = [deps.dependency("cuda-12.9") / "bin/nvcc", deps.NVCC_FLAG, "-Wno-deprecated-gpu-targets"]
    subprocess.run([*nvcc, "-arch=sm_70", source, "-o", scratch / "usual"], check=True)
    assert doctor(mixed, scratch / "usual", "-p", "gpu", "--profile", "none")[0]["option"] is None


def test_only_what_may_use_a_gpu_fails_on_the_wrong_kind(mixed, torches, scratch):
    activate = f"set -e; source {torches['13'].prefix}/bin/activate\n"
    plain = write(scratch / "plain.py", "import csv\n")
    steps = f"{activate}srun {solver(scratch / 'sim-v1', 'sm_70')}; srun python {plain}; srun hostname"
    assert mixed.batch(steps, *AUTO, "-w", "v1").state == "COMPLETED"
    without_gpus = mixed.batch(f"{activate}python -c 'import torch'", "-p", "gpu", "--gpuenv=auto", "-w", "v1")
    assert without_gpus.state == "COMPLETED"

    solver(scratch / "sim-a1", "sm_80")
    by_node = write(scratch / "pick", f"#!/bin/bash\nexec {scratch}/sim-$SLURMD_NODENAME\n", True)
    ran = mixed.run("srun", "-p", "gpu", "--gres=gpu:1", "--gpuenv=auto", "-w", "a1,v1", by_node)
    assert sorted(output(ran).split()) == ["a1", "v1"]
