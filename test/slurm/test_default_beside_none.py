"""What a job chooses for itself is the same under a partition's default as under `--gpuenv=none`."""

import re
from pathlib import Path

import pytest

from test.slurm.module_site import module_site
from test.support import output
from tools.cluster import wait_until
from tools.files import write

# For each job: what the user typed before `sbatch`, and the script. $S is the site's software tree.
JOBS = {
    "a toolkit loaded before": ("module load cuda/11.8", ""),
    "a toolkit of another name loaded before": ("module load CUDA/11.8", ""),
    "the default's own toolkit loaded before": ("module load cuda/12.9", ""),
    "an application that depends on an old stack": ("module load pytorch/2.1", ""),
    "an application with a prerequisite": ("module load cuda/11.8 gromacs/2023", ""),
    "a module that conflicts with the default's": ("module load legacy/1", ""),
    "another branch of the hierarchy": ("module load gcc/13 hdf5/1.14", ""),
    "another make of compiler": ("module load intel/2024", ""),
    "other versions of tools": ("module load cmake/3.20 python/3.10", ""),
    "variables of the user's own": ("export CC=clang CXX=clang++ BUILD_JOBS=16", ""),
    "a venv activated before": (". $S/venv/bin/activate", ""),
    "a private module directory": ("module use $S/private", "module load cmake/3.20"),
    "a toolkit": ("", "module load cuda/11.8"),
    "a toolkit that sets no CUDA_HOME, in a strict script": ("", "set -euo pipefail\nmodule load cuda/12.4"),
    "a toolkit of another name": ("", "module load CUDA/11.8"),
    "no autoswap": ("export LMOD_DISABLE_SAME_NAME_AUTOSWAP=yes", "module load gcc/11 cuda/11.8 cmake/3.20"),
    "one module to a line, with ml": ("", "ml gcc/13\nml openmpi/4\nml hdf5/1.14\nml cuda/12.4"),
    "depends_on": ("", "module load pytorch/2.1"),
    "depends_on the default's toolkit": ("", "module load lammps/2024"),
    "a prerequisite": ("", "module load cuda/11.8\nmodule load gromacs/2023"),
    "a conflict": ("", "module load legacy/1"),
    "a conflict with the compiler": ("", "module load intel/2024"),
    "a swap": ("module load cuda/12.4", "module swap cuda/12.4 cuda/11.8"),
    "a swap in the script": ("", "module load gcc/12 cuda/12.9\nmodule switch gcc/12 gcc/13"),
    "an unload first": ("", "module unload cuda\nmodule load cuda/11.8"),
    "a purge first": ("module load cmake/3.20", "module purge\nmodule load gcc/11 cuda/11.8 cudnn/8"),
    "a loop in a function": ("", "setup() { for m in gcc/13 cuda/11.8; do module load $m; done; }\nsetup"),
    "the init script again": ("", ". $INIT\nmodule load cudnn/8"),
    "a module that does not exist": ("", "module load absent 2>/dev/null\necho status $?"),
    "a name that does not exist, beside one that does": (
        "",
        "module load cuda/11.8 absent 2>/dev/null\necho status $?",
    ),
    "the default's own modules, after others were put first": (
        "",
        "PATH=$S/gcc-11/bin:$S/cmake-3.20/bin:$PATH\nmodule load gcc/12 cmake/3.30",
    ),
    "an unload of the script's own toolkit": ("", "set -e\nmodule load cuda/12.9\nmodule unload cuda"),
    "a switch of the script's own toolkit": ("", "module load cuda/12.9\nmodule switch cuda/12.9 cuda/11.8"),
    "the compiler that the default names too": ("", "export CC=$S/gcc-12/bin/gcc\nmodule load cuda/11.8"),
    "a toolkit last on PATH": ("", "export CUDA_HOME=$S/cuda-11.8 PATH=$PATH:$S/cuda-11.8/bin"),
    "an environment on PATH": ("PATH=$S/conda-env/bin:$PATH", ""),
    "conda activate after conda init": (". $CONDA; conda activate base", ". $CONDA\nconda activate $S/conda-env"),
    "sh": ("", "#!/bin/sh\n. ${INIT%/*}/sh\nmodule load gcc/13 cudnn/8"),
    "tcsh": ("", "#!/bin/tcsh -f\nsource $INIT:h/tcsh\nmodule load gcc/13 cudnn/8"),
    "zsh": ("", "#!/bin/zsh\n. $INIT:h/zsh\nmodule load intel/2024\nmodule load cuda/11.8"),
    "a toolkit on PATH in sh": ("", "#!/bin/sh\nPATH=$S/cuda-11.8/bin:$PATH"),
    "a toolkit's variables by hand": ("", 'export CUDA_HOME=$S/cuda-11.8\nexport PATH="$CUDA_HOME/bin:$PATH"'),
    "a compiler on PATH": ("", "export PATH=$S/gcc-11/bin:$PATH"),
    "the P4 lab": ("", "PATH=$S/cuda-12.4/bin:$PATH\n. $S/venv/bin/activate"),
    "the P4 lab with CVMFS": ("", "export CC_CLUSTER=cedar\n. $S/login.sh\nmodule load python/3.10"),
    "the multi-GPU server": (
        "",
        "export PATH=$S/cuda-11.8/bin${PATH:+:$PATH}\n"
        "export LD_LIBRARY_PATH=$S/cudnn-8/lib:$S/cuda-11.8/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}\n"
        "export NCCL_P2P_DISABLE=1",
    ),
    "the department": ("", "module load cudnn/8\nmodule load CUDA/11.8\n. $CONDA\nconda activate $S/conda-env"),
    "the donated servers": (
        "",
        "module purge\nmodule load slurm cuda-11.8.0-gcc-8.3.0-wi4om6a autotools\n"
        "module load python/3.10\n. $S/venv/bin/activate",
    ),
    "the course": ("", ". $CONDA\nconda activate $S/conda-env"),
}
KINDS = ("modules", "paths")
PROGRAMS = ("nvcc", "gcc", "mpicc", "h5cc", "python", "cmake", "icx", "gmx", "lmp", "legacy", "autoconf")
LIBRARIES = ("libcudart.so", "libcudnn.so", "libnccl.so")
# Slurm's, a shell's, and the records of the module systems and of conda.
NOT_CHOSEN = re.compile(
    r"SLURM|SRUN_|BASH_|_|(SHLVL|PS1|OLDPWD|HOSTNAME|LOADEDMODULES|CONDA_SHLVL|CONDA_PREFIX_1)$|.*PATH$"
)


@pytest.fixture(scope="module", params=["lmod", "environment-modules"])
def site(request, installation):
    with module_site(installation, request.param) as site:
        yield site


def read_dump(file):
    return dict(entry.split("=", 1) for entry in file.read_text().split("\0") if entry)


def first(job, variable, pattern):
    files = (file for directory in job.get(variable, "").split(":") for file in Path(directory).glob(pattern))
    return str(next(files, ""))


def choices(site, job):
    """The site's programs, libraries and modules that a job has."""
    found = {name: first(job, "PATH", name) for name in PROGRAMS}
    found |= {name: first(job, "LD_LIBRARY_PATH", name + "*") for name in LIBRARIES}
    found |= zip(job["LOADEDMODULES"].split(":"), job["_LMFILES_"].split(":"), strict=True)
    return {name: file for name, file in found.items() if file.startswith(str(site.root))}


def compare(site, has_no_hook, login, bare, filled):
    chosen = choices(site, bare)
    assert {name: choices(site, filled).get(name) for name in chosen} == chosen
    variables = {name: value for name, value in bare.items() if not NOT_CHOSEN.match(name) and login.get(name) != value}
    assert {name: filled.get(name) for name in variables} == variables
    assert filled["MARK"] == "1"
    assert "PYTHONHOME" not in filled

    toolkit = chosen.get("nvcc", f"{site.root}/cuda-12.9/bin/nvcc").removesuffix("/bin/nvcc")
    for name in ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDACXX", "XLA_FLAGS"):
        assert toolkit in filled.get(name, toolkit), name
    if not toolkit.endswith("12.9"):
        # Nothing of the default's toolchain is mixed in.
        for name in ("CC", "CXX", "CUDAHOSTCXX", "NVCC_CCBIN", "LD_LIBRARY_PATH", "GPUENV_NCCL"):
            assert filled.get(name, "") == bare.get(name, ""), name
        assert choices(site, filled).get("gcc") == chosen.get("gcc")
        assert has_no_hook or "cudnn/9" not in filled["LOADEDMODULES"]
    if "python" in chosen:
        assert filled.get("VIRTUAL_ENV") == bare.get("VIRTUAL_ENV")
    if "gcc" in chosen:
        assert filled.get("CC") in (bare.get("CC"), chosen["gcc"])


def directory_of(site, name):
    """It gets the three jobs' ids, output and environments."""
    return site.root / f"job-{list(JOBS).index(name)}"


def submission(site, name):
    """What the user types after the login, in a subshell. With 8 CPUs for each job, Slurm runs eight at a time."""
    before, script = JOBS[name]
    script = script if script.startswith("#!") else f"#!/bin/bash\n{script}"
    directory = directory_of(site, name)
    job = write(directory.with_suffix(".sh"), f"{script}\nenv -0 >$1.script\nsrun env -0 >$1.step\n")
    return f"""(set -e; mkdir {directory}; cd {directory}; : >ids; exec 2>errors; env -0 >login
        export S={site.root} INIT={site.module_init} CONDA={site.conda}
        {before}
        sbatch --parsable --hold -c8 -o none.out -p gpu --gpuenv=none {job} none >>ids
        sbatch --parsable --hold -c8 -o modules.out -p gpu {job} modules >>ids
        sbatch --parsable --hold -c8 -o paths.out -p other {job} paths >>ids)"""


def ids_of(site, name):
    return (directory_of(site, name) / "ids").read_text().split()


@pytest.fixture(scope="module")
def states(shared_cluster, site):
    """Runs all the jobs, and gives the state that each id ended in."""
    rules = [{"match": "gpu", "default": "modules"}, {"match": "other", "default": "paths"}]
    shared_cluster.configure({"profiles": {kind: site.default(kind) for kind in KINDS}, "partitions": rules})
    shared_cluster.plug_in("required")
    typed = [f". {site.login} || exit", *(submission(site, name) for name in JOBS), "true"]
    output(shared_cluster.run("bash", write(site.root / "typed.sh", "\n".join(typed)), timeout=900))
    jobs = [job for name in JOBS for job in ids_of(site, name)]
    seen = {}

    def have_ended():
        """Slurm forgets a job five minutes after its end."""
        seen.update(line.split() for line in shared_cluster.admin("squeue", "-ht", "all", "-o", "%A %T").splitlines())
        return not {seen.get(job) for job in jobs} & {None, "PENDING", "CONFIGURING", "RUNNING", "COMPLETING"}

    try:
        shared_cluster.admin("scontrol", "release", ",".join(jobs))
        wait_until(have_ended, "the jobs to end", 3600)
    finally:
        shared_cluster.cancel_all()
    return seen


@pytest.mark.parametrize("name", JOBS)
def test_what_the_job_chose_is_as_under_none(site, states, name):
    directory, jobs = directory_of(site, name), ids_of(site, name)
    assert len(jobs) == 3, (directory / "errors").read_text()
    said = {kind: (directory / f"{kind}.out").read_text() for kind in ("none", *KINDS)}
    assert [states[job] for job in jobs] == ["COMPLETED"] * 3, said
    for kind in KINDS:
        assert "gpuenv" not in said[kind]
        assert re.findall("status .*", said[kind]) == re.findall("status .*", said["none"])
        assert not re.search("error|warning", said[kind], re.IGNORECASE), said[kind]
        for place in ("script", "step"):
            has_no_hook = place == "script" and JOBS[name][1].startswith("#!")
            dumps = (read_dump(directory / file) for file in ("login", f"none.{place}", f"{kind}.{place}"))
            compare(site, has_no_hook, *dumps)
