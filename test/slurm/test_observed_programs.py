"""A job's record tells what its programs really loaded."""

import json
import re
import shutil
from pathlib import Path

import pytest

from test.slurm.records import GPU_JOB, driver, opener, record, store  # noqa: F401
from test.support import KERNEL, PRINT_MAPS, environment, mapped, marked, modulefile, output
from tools import deps
from tools.cluster import wait_until
from tools.files import write
from tools.tiny_env import TinyEnv
from tools.tiny_libraries import library


def run(cluster, script, *options):
    job = cluster.submit(script, *(options or GPU_JOB))
    log = cluster.finish(job).output
    return record(cluster, job), log


def paths(program):
    return {Path(library["path"]) for library in program["libraries"]}


def differences(cluster, first, second):
    found = json.loads(output(cluster.cli("job", first["job"], second["job"], "--json")))["differences"]
    return {difference["subject"]: (difference["first"], difference["second"]) for difference in found}


@pytest.mark.parametrize("start", ["python", "srun -N2 -n6 python", "cd /; exec $VIRTUAL_ENV/bin/trainer"])
def test_it_has_the_python_and_the_modules_that_the_script_chose(cluster, scratch, start):
    env = TinyEnv(scratch / "venv").add_torch("2.4.1", "12.1")
    env.record("nvidia-cublas-cu12", "12.1.3.1")
    code = write(scratch / "train.py", f"import torch\n{PRINT_MAPS}")
    write(env.prefix / "bin/trainer", f"#!{env.python}\n{code.read_text()}", executable=True)
    modulefile(scratch / "modules", "hdf5/1.14", "setenv HDF5 here")
    script = f". {deps.module_init('lmod')}; module use {scratch}/modules; module load hdf5\n"
    script += f"export VIRTUAL_ENV={env.prefix} PATH={env.prefix}/bin:$PATH NCCL_ALGO=Ring\n{start} {code}"
    found, log = run(cluster, script, *GPU_JOB, "-N2", "-n6")

    [program] = found["programs"]
    assert (found["observed"], found["python"]["path"], program["path"]) == (True, str(env.python), str(env.python))
    assert (found["packages"]["torch"], found["modules"]) == ("2.4.1", ["hdf5/1.14"])
    assert (found["variables"]["NCCL_ALGO"], found["gaps"]) == ("Ring", [])
    assert paths(program) == {
        file for name in ("libcu", "libnv", "libnccl", "libtorch_cuda") for file in mapped(log, name)
    }
    versions = {library["name"]: library["version"] for library in program["libraries"]}
    assert (versions["libnccl.so.2"], versions["libcublasLt.so.12"]) == ("2.20.5", "12.1.3.1")


def test_two_runs_of_one_script_differ_by_what_was_upgraded_between_them(cluster, scratch):
    env = TinyEnv(scratch / "conda").add_torch()
    records = []
    for numpy, cudnn in [("1.26.4", "8.9.7"), ("2.1.0", "9.1.0")]:
        env.record("numpy", numpy)
        meta = write(env.prefix / f"conda-meta/cudnn-{cudnn}-h1_0.json", "{}")
        records.append(run(cluster, f"{env.python} -c 'import torch'")[0])
        meta.unlink()
        shutil.rmtree(env.site / f"numpy-{numpy}.dist-info")
    found = differences(cluster, *records)
    assert (found["package numpy"], found["package cudnn"]) == (("1.26.4", "2.1.0"), ("8.9.7", "9.1.0"))


def test_an_environment_that_changes_before_the_job_ends_is_recorded_as_it_was(cluster, scratch):
    env, newer = (
        TinyEnv(scratch / "venv").add_torch("2.4.1"),
        TinyEnv(scratch / "newer").add_torch("2.6.0").break_nccl(),
    )
    shutil.chown(env.prefix, cluster.user.pw_uid)
    found, _ = run(
        cluster, f"{env.python} -c 'import torch'; mv {env.prefix} {scratch}/old; cp -r {newer.prefix} {env.prefix}"
    )
    versions = {library["name"]: library["version"] for library in found["programs"][0]["libraries"]}
    assert (found["packages"]["torch"], versions["libnccl.so.2"]) == ("2.4.1", "2.20.5")


@pytest.mark.parametrize("ending", ["", "crash", "close"])
def test_the_last_library_is_noted_however_the_program_ends(cluster, opener, driver, ending):
    found, _ = run(
        cluster, f"LD_LIBRARY_PATH={driver.parent} {opener} libcutensor.so.99 libm.so.6 libcuda.so.1 {ending}"
    )
    [program] = found["programs"]
    assert program["libraries"] == [{"name": "libcuda.so.1", "path": str(driver.resolve()), "version": "550.54.15"}]
    assert (program["path"], program["not_loaded"]) == (str(opener), ["libcutensor.so.99"])
    assert (found["python"], found["packages"]) == (None, {})


def test_notes_stay_on_the_node_while_the_job_runs_and_outlive_its_kill(cluster, store, opener, driver):
    job = cluster.submit(f"{opener} {driver} wait", *GPU_JOB)
    log = cluster.home / f"slurm-{job}.out"
    wait_until(lambda: log.exists() and "waiting" in log.read_text() and any(store.glob("*.json")), "the program")
    assert record(cluster, job)["programs"] == []
    cluster.admin("scancel", "--signal=KILL", "--full", job)
    cluster.finish(job)
    assert paths(record(cluster, job)["programs"][0]) == {driver.resolve()}


def test_a_library_that_only_another_one_needs_is_named_when_it_is_missing(cluster, scratch, opener):
    plugin = library(scratch / "libprovider.so", needs=["libcudnn.so.7"])
    found, log = run(cluster, f"{opener} {plugin} why")
    assert log.startswith("libcudnn.so.7: cannot open")
    assert found["programs"][0]["not_loaded"] == ["libcudnn.so.7"]


def test_a_node_that_differs_shows_beside_the_others(cluster, opener, driver):
    script = (
        f"[ $SLURM_NODEID = 1 ] || export LD_LIBRARY_PATH={driver.parent}; sleep 0.$SLURM_NODEID; {opener} libcuda.so.1"
    )
    job = output(cluster.run("srun", *GPU_JOB, "-N2", "-n8", "sh", "-c", f"{script}; echo $SLURM_JOB_ID")).split()[0]
    programs = record(cluster, job)["programs"]
    assert sorted((len(program["libraries"]), program["not_loaded"]) for program in programs) == [
        (0, ["libcuda.so.1"]),
        (1, []),
    ]


@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_a_real_cuda_program_is_noted(cluster, scratch, cu124, runtime):
    source = KERNEL.replace("return 0;", 'int n; cudaGetDeviceCount(&n); return system("cat /proc/$PPID/maps");')
    libraries = deps.toolkit_libraries("cuda-12.4")
    flags = [
        deps.NVCC_FLAG,
        "-ccbin",
        deps.HOST_COMPILER,
        "-cudart",
        runtime,
        f"-L{libraries}",
        f"-Xlinker=-rpath={libraries}",
    ]
    output(cluster.run(cu124 / "bin/nvcc", *flags, write(scratch / "main.cu", source), "-o", scratch / "main"))
    found, log = run(cluster, f"LD_LIBRARY_PATH={libraries}/stubs {scratch}/main --token hunter2")
    [program] = found["programs"]
    assert paths(program) == set(map(Path, re.findall(r"/\S*/libcu\S*", log)))
    assert (program["path"], len(program["libraries"])) == (f"{scratch}/main", runtime == "shared")
    assert ("libcuda.so.1" in program["not_loaded"], "hunter2" in json.dumps(found)) == (True, False)


def test_thousands_of_programs_and_damaged_notes_cost_the_job_nothing(cluster, scratch, store, opener):
    many = f"for n in $(seq 3000); do XLA_FLAGS=$(printf %01000d $n) {opener} libcudnn.so.$n; done; echo done"
    found, log = run(cluster, many)
    assert (log, len(found["programs"]), len(found["gaps"])) == ("done\n", 16, 1)
    scribble = """import ctypes, os, random
libc = ctypes.CDLL(None)
libc.shmat.restype = ctypes.c_void_p
memory = libc.shmat(int(os.environ["SLURM_GPUENV_NOTES"].split(":")[1]), None, 0)
ctypes.memmove(memory + 32, random.Random(1).randbytes(1 << 20), 1 << 20)"""
    found, log = run(cluster, f"python3 {write(scratch / 'scribble.py', scribble)}; {opener} libcuda.so.1; echo done")
    assert (log, found["programs"]) == ("done\n", [])


def test_other_processes_make_no_further_file_call(cluster, scratch, opener):
    def calls(prefix):
        trace = f"{prefix} strace -qq -e trace=%file,%ipc -o {scratch}/trace {opener} libm.so.6 libabsent.so"
        output(cluster.run("srun", *GPU_JOB, "sh", "-c", trace))
        return [
            line.split("(")[0] for line in (scratch / "trace").read_text().splitlines() if "gpuenv_shadow" not in line
        ]

    empty = library(scratch / "lib/gpuenv/libgpuenv_shadow.so", needs=["libdl.so.2"], rpath="$ORIGIN")
    assert calls("") == calls(f"LD_PRELOAD={empty}")


@pytest.mark.parametrize("options, config", [(GPU_JOB, {"shadow": "path"}), (["--gpuenv=alpha"], {})])
def test_where_nothing_is_watched_the_record_and_the_comparison_say_so(cluster, opener, driver, options, config):
    cluster.configure({"profiles": {"alpha": config}})
    (first, _), (second, _) = (run(cluster, f"{opener} {driver}", *options) for _ in range(2))
    assert (first["observed"], first["programs"]) == (False, [])
    assert "no program was observed" in output(cluster.cli("job", first["job"]))
    assert "no program was observed" in output(cluster.cli("job", first["job"], second["job"]))
    assert json.loads(output(cluster.cli("job", first["job"], second["job"], "--json")))["observed"] is False


def test_without_records_a_job_with_gpus_is_not_watched(cluster):
    cluster.configure({"profiles": marked("alpha"), "job_records": False})
    stale = {"SLURM_GPUENV_NOTES": "from the submitting job"}
    assert not {"LD_PRELOAD", *stale} & environment(cluster.run("srun", *GPU_JOB, "env", "-0", env=stale)).keys()


def test_a_script_with_a_preload_of_its_own_is_still_watched_and_has_no_drift(cluster, scratch, opener, driver):
    own = library(scratch / "libtcmalloc.so")
    found, log = run(cluster, f"export LD_PRELOAD={own}; {opener} {driver}; gpuenv status >/dev/null; echo $?")
    assert (found["observed"], log) == (True, "0\n")


@pytest.mark.parametrize("ending", ["", "crash", "close"])
def test_the_toolkits_stub_is_noted_although_it_has_no_start_up_code(cluster, scratch, opener, ending):
    stub = deps.toolkit_libraries("cuda-12.4") / "stubs/libcuda.so"
    (scratch / "libcuda.so.1").symlink_to(stub)
    [program] = run(cluster, f"LD_LIBRARY_PATH={scratch} {opener} libcuda.so.1 {ending}")[0]["programs"]
    assert (paths(program), program["not_loaded"]) == ({stub.resolve()}, [])


def test_a_projects_value_is_not_stored_by_a_step_with_another_profile(cluster, scratch, store, opener, driver):
    project = write(scratch / "env.json", json.dumps({"env": {"set": {"TOKEN": "hunter2-hunter2"}}}))
    script = f"export NCCL_DEBUG=$TOKEN; srun --gpuenv=beta {opener} {driver}"
    assert run(cluster, script, f"--gpuenv={project}", "--gpus=1")[0]["observed"]
    assert "hunter2" not in "".join(file.read_text() for file in store.iterdir())


def test_tasks_whose_records_have_gone_are_not_said_to_be_alike(cluster, opener, driver):
    job = cluster.submit(f"{opener} {driver}", *GPU_JOB, "--array=0,32,64%1")
    cluster.finish(job)
    assert "no difference" not in output(cluster.cli("job", f"{job}_0", f"{job}_32"))
    assert [record(cluster, f"{job}_{task}")["observed"] for task in (0, 64)] == [False, True]
