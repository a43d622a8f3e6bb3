"""A profile gives what a plain `module load` gives, under Lmod and under Environment Modules."""

import json
import re

import pytest

from test.support import Like, modulefile, output
from tools import deps
from tools.files import write
from tools.stand_ins import stand_in_toolkit
from tools.tiny_libraries import library

# What a profile adds on purpose, and what differs between any two shells or jobs.
ADDED = re.compile(r"CUDA(_HOME|_PATH|_ROOT|CXX)|XLA_FLAGS|ASAN_OPTIONS|(\w+ENV_)?LD_PRELOAD|BASH_ENV")
IGNORED = re.compile(r"GPUENV_|SLURM_|SRUN_|BASH_FUNC_|_ModuleTable|(_|PS1|SHLVL)$")
COMPLETE = 'Profile "p" is active and complete.'
DUMP = r"""env -0; printf '\0'; for name in $(compgen -A function); do declare -f "$name"; printf '\0'; done"""


@pytest.fixture
def modules(scratch, module_init):
    """A modulefile of each kind that real sites have."""
    directory = scratch / "modules"

    def module(name, *lines):
        modulefile(directory, name, *lines)

    for release in ("12.4", "12.9"):
        root = stand_in_toolkit(scratch / release, release)
        (root / "nvvm/libdevice").mkdir(parents=True)
        library(root / "lib64/libcudnn.so.9")
        module(
            f"cuda/{release}",
            "conflict cuda",
            f"prepend-path PATH {root}/bin",
            f"prepend-path LD_LIBRARY_PATH {root}/lib64",
        )
        module(f"home/{release}", "conflict home", f"setenv CUDA_HOME {root}/")
    module("programs-only/12.4", f"prepend-path PATH {scratch}/12.4/bin")
    library(scratch / "cudnn/libcudnn.so.9")
    module("cudnn/9", f"prepend-path LD_LIBRARY_PATH {scratch}/cudnn", f"prepend-path PATH {scratch}/cudnn")

    sdk = scratch / "sdk"
    for release in ("11.8", "12.9"):
        stand_in_toolkit(sdk / "cuda" / release, release)
    (sdk / "cuda/12.4").symlink_to(deps.dependency("cuda-12.4"))
    write(sdk / "compilers/bin/nvcc", f'#!/bin/sh\nexec {sdk}/cuda/12.4/bin/nvcc "$@"\n', True)
    module("nvhpc/24.5", f"prepend-path PATH {sdk}/compilers/bin", "setenv CC nvc", "setenv CXX nvc++")

    # Lmod's sites write these in Lua.
    if "lmod" in str(module_init):
        write(
            directory / "box/1.lua",
            'set_shell_function("python3", "echo in the box \\"$@\\"", "")\npushenv("PS1", "")\n',
        )
        write(directory / "dashes/1.lua", 'set_shell_function("box-shell", "echo in the box", "")\n')
    else:
        module("box/1", 'set-function python3 {echo in the box "$@"}', 'setenv PS1 ""')
        module("dashes/1", "set-function box-shell {echo in the box}")
    script = write(scratch / "setup.sh", 'place=/opt/tool\ntool() { echo "$place"; }\n')
    module("sourced/1", f"if [module-info mode load] {{ puts stdout {{. {script};}} }}")
    module(
        "conda/1",
        f"if [module-info mode load] {{ puts stdout {{. {deps.dependency('conda')}/etc/profile.d/conda.sh;}} }}",
    )
    module("talks/1", "if [module-info mode load] { puts stderr {Please cite this tool.} }", "setenv TALKS {a  b}")
    module("shell-only/1", "set-alias ll {ls -l}", "if [module-info mode load] { puts stdout {ulimit -Sn 123;} }")
    modulefile(scratch / "for-gcc", "mpi/5", "append-path PATH /opt/mpi", "unsetenv LANG")
    module("gcc/13", f"module use {scratch}/for-gcc", "prepend-path PATH /opt/gcc")
    return directory


@pytest.fixture
def profile(cluster, modules, module_init):
    def configure(*load, **settings):
        cluster.configure(
            {"profiles": {"p": {"modules": {"init": module_init, "use": modules, "load": load}, **settings}}}
        )

    return configure


def parse(dump):
    variables, functions = dump.split("\0\0")
    pairs = (entry.split("=", 1) for entry in variables.split("\0"))
    return (
        {name: value for name, value in pairs if not IGNORED.match(name)},
        {text.split()[0]: text.split("\n", 1)[1] for text in functions.split("\0") if text},
    )


@pytest.mark.parametrize(
    "stack",
    [
        "cuda/12.9 cudnn/9",
        "cudnn/9 cuda/12.9",
        "programs-only/12.4 cudnn/9",
        "home/12.4",
        "nvhpc/24.5 cudnn/9",
        "box/1 dashes/1 talks/1",
        "conda/1",
        "gcc/13 mpi/5 cuda/12.4",
    ],
)
def test_the_variables_their_order_and_the_functions_are_the_same(cluster, modules, module_init, profile, stack):
    profile(*stack.split())
    by_hand = f". {module_init}; module use {modules}; module load {stack} || exit; {DUMP}"
    wanted, wanted_functions = parse(output(cluster.run("srun", "-w", "n1", "bash", "-c", by_hand)))
    got, functions = parse(output(cluster.run("srun", "-w", "n1", "--gpuenv=p", "bash", "-c", DUMP)))

    toolkit = got.get("CUDA_HOME", "none").rstrip("/") + "/"
    for name in [name for name in got if name.endswith("PATH") and not ADDED.fullmatch(name)]:
        # A toolkit's directory that its module leaves out is added, and the rest keep their order.
        own = wanted.get(name, "").split(":")
        got[name] = ":".join(entry for entry in got[name].split(":") if entry in own or not entry.startswith(toolkit))
    assert {
        name: value for name, value in got.items() if name in wanted or (value and not ADDED.fullmatch(name))
    } == wanted
    functions["module"] = functions.pop("_gpuenv_site_module")
    assert {name: text for name, text in functions.items() if not name.startswith("_gpuenv_")} == wanted_functions


@pytest.mark.parametrize("toolkit", ["cuda/12.4", "programs-only/12.4", None])
def test_a_cudnn_module_beats_the_cudnn_in_the_toolkit(cluster, scratch, profile, toolkit):
    profile(toolkit, "cudnn/9") if toolkit else profile("cudnn/9", cuda=scratch / "12.4")
    path = output(cluster.run("srun", "--gpuenv=p", "printenv", "LD_LIBRARY_PATH"))
    assert path == f"{scratch}/cudnn:{scratch}/12.4/lib64"


def test_under_nvhpc_cuda_home_is_the_toolkit_that_its_nvcc_runs(cluster, scratch, profile):
    profile("nvhpc/24.5")
    result = cluster.run(
        "srun", "--gpuenv=p", "bash", "-c", "echo $CUDA_HOME $CUDACXX $(command -v nvcc); gpuenv status"
    )
    wrapper = f"{scratch}/sdk/compilers/bin/nvcc"
    assert output(result).split()[:3] == [f"{scratch}/sdk/cuda/12.4", wrapper, wrapper]
    assert result.stderr == ""


@pytest.mark.parametrize("start", ["#!/bin/bash\n. {0}\nsrun bash {0}", "#!/bin/sh\nbash {0}\nsrun bash {0}"])
def test_functions_reach_bash_scripts_and_steps_even_through_sh(cluster, scratch, profile, start):
    profile("box/1", "dashes/1", "sourced/1")
    script = write(scratch / "job.sh", "python3 -V; box-shell; tool; gpuenv status")
    result = cluster.batch(start.format(script), "--gpuenv=p")
    assert result.output.splitlines() == ["in the box -V", "in the box", "/opt/tool", COMPLETE] * 2


def test_conda_activate_works_in_a_batch_script(cluster, profile):
    profile("conda/1")
    prefix = deps.dependency("conda-toolchain")
    result = cluster.batch(f"conda activate {prefix} && command -v python && gpuenv status", "--gpuenv=p")
    assert result.output.splitlines() == [f"{prefix}/bin/python", COMPLETE]


def test_a_function_with_a_dash_does_not_upset_a_bash_that_is_sh(cluster, scratch, profile):
    write(scratch / "setup.sh", "a-b() { :; }\nshopt -s extglob\nodd() { case $1 in @(a|b)) ;; esac; }\n")
    profile("sourced/1")
    result = cluster.run("srun", "--gpuenv=p", "bash", "--posix", "-c", "bash -c a-b")
    assert (result.returncode, result.stderr) == (0, "")
    assert "function odd" in output(cluster.cli("show", "p"))


def test_what_cannot_be_carried_is_named_by_show_and_validate_and_not_to_each_job(cluster, profile):
    profile("shell-only/1", "box/1", "dashes/1")
    shown = json.loads(output(cluster.cli("show", "p", "--json")))
    assert sorted(shown["functions"]) == ["box-shell", "python3"]
    (notice,) = shown["notices"]
    assert notice.endswith(": alias ll, ulimit -n 123")
    assert notice in cluster.cli("validate", "--node").stderr
    assert cluster.run("srun", "--gpuenv=p", "true").stderr == ""


def test_a_modules_message_reaches_the_user_once(cluster, profile):
    profile("talks/1")
    assert cluster.run("srun", "--gpuenv=p", "-N2", "-n4", "true").stderr.count("gpuenv: Please cite this tool.\n") == 1
    assert "cite" not in cluster.cli("validate", "--node").stderr


TOOLKIT = 'echo "= ${CUDA_HOME-none} ${CUDACXX-none} ${XLA_FLAGS-none}"'


def toolkit_lines(text):
    return [line[2:] for line in text.splitlines() if line.startswith("= ")]


def named(root):
    return f"{root} {root}/bin/nvcc --xla_gpu_cuda_data_dir={root}"


@pytest.mark.parametrize("setting", ["plain", "BASH_ENV", "sourced again", "strict"])
def test_the_toolkits_variables_follow_a_swap_and_go_with_a_purge(cluster, scratch, module_init, profile, setting):
    profile("cuda/12.9")
    start = {"sourced again": f". {module_init}", "strict": "set -euxo pipefail"}.get(setting, "")
    script = f"""{start}
        module swap cuda/12.9 cuda/12.4; {TOOLKIT}; srun bash -c '{TOOLKIT}'
        module purge; {TOOLKIT}; env | grep -v '^GPUENV_' | grep {scratch}/12 || :
        eval "$(gpuenv env)"; {TOOLKIT}; ml purge; {TOOLKIT}"""
    result = cluster.batch(script, "--gpuenv=p", env={"BASH_ENV": module_init} if setting == "BASH_ENV" else {})
    assert result.state == "COMPLETED"
    gone = "none none none"
    assert toolkit_lines(result.output) == [*[named(scratch / "12.4")] * 2, gone, named(scratch / "12.9"), gone]
    if setting != "strict":
        (line,) = (line for line in result.output.splitlines() if "gpuenv" in line and not line.startswith("= "))
        assert line == Like('gpuenv: `module purge`..."p" (cuda/12.9)...eval "$(gpuenv env)"')


@pytest.mark.parametrize("kind", ["home", "programs-only"])
def test_the_directories_that_the_profile_added_for_a_modules_toolkit_go_with_it(cluster, scratch, profile, kind):
    profile(f"{kind}/12.4")
    script = f'module purge; {TOOLKIT}; echo "= $PATH ${{LD_LIBRARY_PATH-}}"'
    variables, paths = toolkit_lines(cluster.batch(script, "--gpuenv=p").output)
    assert variables == "none none none"
    assert str(scratch) not in paths


def test_a_module_that_the_script_loads_wins_over_the_profiles_own_toolkit(cluster, scratch, modules, module_init):
    cluster.configure({"profiles": {"p": {"cuda": scratch / "12.9"}}, "partitions": [{"match": "gpu", "default": "p"}]})
    script = f"""#!/bin/bash
        module load cuda/12.4; {TOOLKIT}; module purge; {TOOLKIT}
        export CUDACXX=/mine; module load cuda/12.4; echo "= $CUDACXX"
        srun --gpuenv=none bash -c '{TOOLKIT}; module -t list'"""
    login = f". {module_init}; module use {modules}; sbatch --parsable -p gpu {write(scratch / 'job', script)}"
    result = cluster.finish(output(cluster.run("bash", "-c", login)))
    assert result.state == "COMPLETED"
    assert toolkit_lines(result.output) == [
        named(scratch / "12.4"),
        named(scratch / "12.9"),
        "/mine",
        "none /mine none",
    ]


def test_a_step_follows_a_swap_that_another_shell_made(cluster, scratch, module_init, profile):
    profile("cuda/12.9")
    script = f"#!/bin/sh\n. {module_init.with_name('sh')}\nmodule swap cuda/12.9 cuda/12.4\nsrun sh -c '{TOOLKIT}'"
    assert toolkit_lines(cluster.batch(script, "--gpuenv=p").output) == [named(scratch / "12.4")]


def test_the_hook_keeps_each_status_and_a_script_can_tell_that_it_is_not_sourced(cluster, scratch, profile):
    profile("cuda/12.9")
    program = write(scratch / "program", '#!/bin/bash\n[[ $_ == "$0" ]] && echo run\n', True)
    fails = write(scratch / "fails.sh", "return 7")
    script = f"{program}; module load absent 2>/dev/null; echo $?; . {fails}; echo $?"
    assert cluster.batch(script, "--gpuenv=p").output == "run\n1\n7\n"


def test_a_swap_keeps_the_other_modules_functions_and_an_unload_removes_them_for_good(cluster, profile):
    profile("cuda/12.9", "box/1", "dashes/1")
    later = "sh -c 'bash -c \"type -t python3 box-shell\"'"
    script = f"module swap cuda/12.9 cuda/12.4 2>/dev/null; {later}; module unload box dashes; {later}"
    assert cluster.batch(script, "--gpuenv=p").output.split() == ["function", "function", "file"]


def test_a_module_that_was_loaded_at_submission_still_gives_its_functions(cluster, modules, module_init, profile):
    profile("conda/1")
    login = f". {module_init}; module use {modules}; module load conda/1; srun --gpuenv=p bash -c 'type -t conda'"
    assert output(cluster.run("bash", "-c", login)) == "function"


def test_leaving_a_profile_gives_a_shell_its_own_functions_back(cluster, profile):
    profile("box/1", "dashes/1")
    script = """python3() { echo mine; }
        for name in p none; do eval "$(gpuenv env $name)"; python3; type -t box-shell || :; done"""
    result = cluster.run("bash", "-c", script, env={"GPUENV_CONFIG": cluster.config})
    assert output(result).splitlines() == ["in the box", "function", "mine"]


def test_an_interactive_login_shell_gets_the_hook_through_profile_d(cluster, scratch, module_init, profile):
    profile("cuda/12.9", "dashes/1")
    rc = write(scratch / "rc", f". {cluster.prefix}/share/gpuenv/profile.d/zz-gpuenv.sh\n. {module_init}\n")
    script = f"box-shell; module swap cuda/12.9 cuda/12.4; {TOOLKIT}"
    result = cluster.run("srun", "--gpuenv=p", "bash", "--rcfile", rc, "-ic", script)
    assert output(result).splitlines() == ["in the box", f"= {named(scratch / '12.4')}"]
