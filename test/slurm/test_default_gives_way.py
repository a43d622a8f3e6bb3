"""Where a default does not give way, and what it says. test_default_beside_none.py has the rule itself."""

import json
import re

import pytest

from test.linked_program import linked_program, old_toolkit_profile
from test.slurm.module_site import module_site
from test.support import Like, assert_refused, mapped, on_terminal, output
from tools import deps
from tools.files import write
from tools.stand_ins import conda_env


@pytest.fixture(scope="module", params=["lmod", "environment-modules"])
def shared_site(request, installation):
    with module_site(installation, request.param) as site:
        yield site


@pytest.fixture
def site(shared_site):
    """A test may change its two scripts."""
    scripts = {file: file.read_text() for file in (shared_site.login, shared_site.init)}
    yield shared_site
    for file, text in scripts.items():
        write(file, text)


def with_default(cluster, profile, **rule):
    cluster.configure({"profiles": {"p": profile}, "partitions": [{"match": "gpu", "default": "p", **rule}]})


def after_login(cluster, site, commands):
    return cluster.run("bash", "-c", f". {site.login}; {commands}")


def release(result):
    return re.findall(r"release ([\d.]+),", output(result))


@pytest.mark.parametrize("kind", ["modules", "paths"])
def test_these_are_no_choice_and_a_name_wins_over_one(cluster, scratch, site, kind):
    cluster.configure(
        {
            "profiles": {"p": site.default(kind), "old": {"modules": {"init": site.init, "load": ["cudnn/8"]}}},
            "partitions": [{"match": "gpu", "default": "p"}],
        }
    )
    commands = f"""(module load autotools; export PATH={site.root}/cuda-11.8/bin:$PATH CUDA_HOME={site.root}/cuda-11.8
            srun -p gpu sh -c 'nvcc; $CUDA_HOME/bin/nvcc')
        srun -p other --gpuenv=old sh -c 'nvcc; sbatch --parsable -p gpu --wrap nvcc' | tee {scratch}/outer
        module load cuda/11.8 gromacs/2023 pytorch/2.1; srun -p gpu --gpuenv=p nvcc"""
    assert release(after_login(cluster, site, commands)) == ["12.9", "12.9", "11.8", "12.9"]
    assert "release 12.9," in cluster.finish((scratch / "outer").read_text().split()[-1]).output


@pytest.mark.parametrize("kind", ["modules", "paths"])
def test_the_sites_automatic_toolkit_is_no_choice(cluster, site, kind):
    with_default(cluster, site.default(kind))
    if kind == "modules":
        write(site.login, site.login.read_text() + "module load cuda/11.8\n")
    start = "" if kind == "modules" else "export LMOD_SYSTEM_DEFAULT_MODULES=slurm:cuda/11.8; module load cuda/11.8"
    commands = f"{start}\nsrun -p gpu nvcc; module unload cuda; module load cuda/12.4; srun -p gpu nvcc"
    assert release(after_login(cluster, site, commands)) == ["12.9", "12.4"]


def test_a_default_with_purge_takes_the_jobs_modules_away(cluster, site):
    with_default(cluster, {"modules": {"init": site.init, "purge": True, "load": ["cuda/12.9"]}})
    result = after_login(cluster, site, "module load pytorch/2.1; srun -p gpu sh -c 'nvcc; echo $LOADEDMODULES'")
    assert (release(result), output(result).split()[-1]) == (["12.9"], "cuda/12.9")


@pytest.mark.parametrize(
    ("loaded", "default", "gpu", "reason"),
    [
        ("11.8", "12.9", {"arch": "sm_100"}, "CUDA 11.8 cannot compile...this node's sm_100"),
        ("12.4", "11.8", {"arch": "sm_70", "driver": "470.82.01"}, "CUDA 12.4 needs driver 525 or newer"),
    ],
)
def test_a_toolkit_that_cannot_serve_the_node_is_replaced_with_one_line(cluster, site, loaded, default, gpu, reason):
    with_default(cluster, {"modules": {"init": site.init, "load": [f"cuda/{default}"]}}, gpu=gpu)
    result = after_login(cluster, site, f"module load cuda/{loaded} cmake/3.20; srun -N2 -p gpu sh -c 'nvcc; cmake'")
    assert release(result) == [default] * 2
    (line,) = result.stderr.splitlines()
    assert line == Like(f"gpuenv: {reason}...")
    assert f"replaces cuda/{loaded};" in line


def test_a_script_with_an_older_toolkit_is_not_told_to_build_what_that_cannot(cluster, site):
    with_default(cluster, site.default("paths"), gpu={"arch": ["sm_80", "sm_100"]})
    show = "echo ${TORCH_CUDA_ARCH_LIST-none}"
    script = f"""srun -p gpu bash -c '{show}; module load cuda/11.8; {show}'
        module load cuda/11.8; srun -p gpu printenv CUDAARCHS"""
    assert output(after_login(cluster, site, script)).split() == ["8.0;10.0", "none", "80"]


def test_a_default_without_cuda_gives_way_in_sh_too(cluster, site):
    with_default(cluster, {"modules": {"init": site.init, "load": ["gcc/12", "openmpi/4"]}})
    script = f". {site.module_init.with_name('sh')}; module load intel/2024; echo $LOADEDMODULES"
    assert output(after_login(cluster, site, f"srun -p gpu sh -c '{script}'")) == "slurm:intel/2024"


def test_the_toolkit_that_a_script_put_on_path_stays_in_the_jobs_that_it_submits(cluster, site):
    with_default(cluster, site.default("paths"))
    submit = "sbatch --parsable -p gpu --wrap"
    result = cluster.batch(f"PATH={site.root}/cuda-11.8/bin:$PATH; {submit} 'nvcc; {submit} nvcc'", "-p", "gpu")
    for _ in range(2):
        result = cluster.finish(result.output.split()[-1])
        assert re.findall(r"release ([\d.]+),", result.output) == ["11.8"]


def test_a_module_is_not_blamed_for_the_toolkit_that_a_login_shell_put_ahead_of_it(cluster, site):
    with_default(cluster, {"cuda": site.root / "cuda-12.9"}, gpu={"arch": "sm_100"})
    login = f"export PATH={site.root}/cuda-12.4/bin:$PATH CUDA_HOME={site.root}/cuda-12.4"
    result = after_login(cluster, site, f"module load cuda/12.9; {login}; srun -p gpu printenv LOADEDMODULES")
    assert output(result) == "slurm:cuda/12.9"


def test_status_names_what_gave_way_and_a_repair_keeps_the_scripts_choices(cluster, scratch, site):
    with_default(cluster, site.default("modules"))
    script = """module load cudnn/8 2>/dev/null; gpuenv status --json >status.json; echo $?
        unset MARK; eval "$(gpuenv env)"; echo $MARK; nvcc
        eval "$(gpuenv env none)"; echo $LOADEDMODULES"""
    job = write(scratch / "job", script)
    lines = output(after_login(cluster, site, f"cd {scratch}; srun -p gpu bash {job}")).splitlines()
    assert lines == ["0", "1", "Cuda compilation tools, release 11.8, V11.8.0", "slurm:cuda/11.8:cudnn/8"]
    assert {"cuda/12.9", "cudnn/9", "nccl/2.21"} <= set(json.loads((scratch / "status.json").read_text())["left_out"])


def test_a_default_that_is_broken_for_everyone_still_refuses_the_job(cluster, site):
    with_default(cluster, {"modules": {"init": site.init, "load": ["cuda/12.9", "absent"]}})
    for module in ("cuda/11.8", "cmake/3.20"):
        assert_refused(after_login(cluster, site, f"module load {module}; srun -p gpu echo started"), "absent")


def test_an_init_script_that_purges_does_not_take_the_jobs_modules(cluster, site):
    write(site.init, f". {site.module_init}\nmodule purge\nmodule use {site.core}\n")
    with_default(cluster, {"modules": {"init": site.init, "load": ["cuda/12.9", "cmake/3.30"]}})
    script = "module load cuda/11.8; srun -p gpu bash -c 'module load autotools; echo $LOADEDMODULES'"
    assert output(after_login(cluster, site, script)) == "slurm:cuda/11.8:cmake/3.30:autotools"


@pytest.mark.parametrize("option", ["--gpuenv=p", "--partition=gpu"])
def test_only_a_purge_that_is_not_put_right_gets_a_warning(cluster, site, option):
    with_default(cluster, {"modules": {"init": site.init, "use": site.core, "load": ["slurm", "cuda/12.9"]}})
    scripts = [
        "module purge\n# As the guide says.\nmodule load slurm\nmodule load cuda/12.9\ngpuenv status >/dev/null",
        'module purge; eval "$(gpuenv env)"; true',
        "module purge && for m in slurm cuda/11.8; do ml $m; done; true",
        "module purge\ntrue\ntrue",
    ]
    results = [cluster.finish(job) for job in [cluster.submit(script, option) for script in scripts]]
    assert [(result.state, result.output.count("gpuenv")) for result in results[:3]] == [("COMPLETED", 0)] * 3
    assert results[3].output.count("`module purge` unloaded the modules") == 1


def test_the_job_that_would_create_a_defaults_python_starts_with_one_line(cluster, scratch):
    with_default(cluster, {"python": scratch / "env", "env": {"set": {"MARK": "1"}}})
    assert_refused(cluster.run("srun", "--gpuenv=p", "echo", "started"), "there is no Python environment at")
    script = f"srun python3 -m venv --without-pip {scratch}/env; echo $MARK"
    assert cluster.batch(script, "-p", "gpu").output.splitlines() == [
        Like(f"gpuenv: ...no Python...{scratch}/env ...starts without it"),
        "1",
    ]
    assert output(cluster.run("srun", "-p", "gpu", "which", "python")) == f"{scratch}/env/bin/python"


@pytest.mark.parametrize("option", ["--gpuenv=p", "--partition=gpu"])
def test_after_conda_init_an_interactive_shell_has_the_profiles_python(cluster, scratch, option):
    prefix = conda_env(scratch / "env")
    write(prefix / "conda-meta/history", "")
    with_default(cluster, {"python": prefix})
    output(cluster.run(deps.dependency("conda") / "bin/conda", "init", "bash", env={"HOME": scratch}))
    inside = "echo got $(command -v python) $CONDA_PREFIX; conda activate base; echo then $CONDA_DEFAULT_ENV"
    login = f"echo had $CONDA_DEFAULT_ENV; srun {option} --pty bash -ic '{inside}'"
    text = on_terminal(cluster, "bash", "-ic", login, env={"HOME": scratch})
    assert "had base" in text
    assert f"got {prefix}/bin/python {prefix}" in text
    assert "then base" in text


def test_a_program_that_srun_starts_keeps_the_libraries_that_it_was_linked_with(cluster, scratch):
    with_default(cluster, old_toolkit_profile(scratch))
    program, needs = linked_program(scratch, binds_at_start=True)
    commands = f"srun -p gpu {program} x; PATH=$PATH:{program.parent} salloc -Q -p gpu srun program x"
    commands += f"; cd {program.parent}; srun -p gpu program x"
    text = output(cluster.run("bash", "-ec", commands))
    assert sorted(set(mapped(text, "libcublasLt") + mapped(text, "libnvJitLink"))) == needs
    assert text.splitlines().count(f"x {scratch}/cuda/lib64") == text.splitlines().count("0") == 3
