"""Each node loads a profile's modules from the tree that a login shell there gets."""

import pytest

from test.mixed.two_trees import TwoTrees
from test.support import Like, modulefile, output
from tools import deps
from tools.files import write

SHOW = "sh -c 'echo $SLURMD_NODENAME $SITE_CPU $CUDA_FOR ${TOOL_FOR-none} $(command -v nvcc) $CUDA_HOME $MODULEPATH'"


@pytest.fixture
def trees(scratch, module_init):
    return TwoTrees(scratch, module_init)


@pytest.fixture
def lmod_trees(scratch):
    return TwoTrees(scratch, deps.module_init("lmod"))


def after_login(cluster, trees, script):
    return sorted(output(cluster.run("bash", "-c", f". {trees.init}; {script}")).splitlines())


def shown(trees, node, cpu, tool="none", own=""):
    toolkit = trees.root / cpu / "12.4"
    return f"{node} {cpu} {cpu} {tool} {toolkit}/bin/nvcc {toolkit} {own}{trees.root / cpu}/modules"


def test_a_named_profile_moves_the_inherited_tree_and_modules_and_keeps_the_users_directory(mixed, trees):
    own = modulefile(trees.root / "lab/modules", "mine/1").parent.parent
    mixed.configure(trees.config("cuda/12.4"))
    script = f"module use {own}; module load tool cuda/12.4 mine; srun -p gpu -w v1,a1 --gpuenv=p {SHOW}"
    assert after_login(mixed, trees, script) == [
        shown(trees, "a1", "zen3", "zen3", f"{own}:"),
        shown(trees, "v1", "skylake", "skylake", f"{own}:"),
    ]


def test_a_default_takes_the_nodes_tree_and_leaves_the_users_module_as_it_is(mixed, trees):
    mixed.configure(trees.config("cuda/12.4", default=True))
    found = after_login(mixed, trees, f"module load tool; srun -p gpu -w a1 {SHOW}")
    assert found == [shown(trees, "a1", "zen3", "skylake")]


def test_a_default_in_an_lmod_hierarchy_is_not_lost_to_a_module_from_the_other_tree(mixed, lmod_trees):
    for tree in lmod_trees.trees:
        modulefile(tree, "gcc/12", f"prepend-path MODULEPATH {tree.parent}/for-gcc")
        modulefile(tree.parent / "for-gcc", "mpi/4", f"setenv MPI_FOR {tree.parent.name}")
    mixed.configure(lmod_trees.config("gcc/12", "mpi/4", default=True))
    script = "module load tool; srun -p gpu -w a1 sh -c 'echo $MPI_FOR $LOADEDMODULES'"
    assert after_login(mixed, lmod_trees, script) == ["zen3 tool/1:gcc/12:mpi/4"]


def test_a_step_on_two_kinds_moves_the_profile_and_the_scripts_modules(mixed, trees, scratch):
    mixed.configure(trees.config("cuda/12.4"))
    unload = "bash -c 'module unload tool cuda; echo ${TOOL_FOR-gone} $PATH'"
    script = f"#!/bin/bash\necho $SLURMD_NODENAME\nsrun {SHOW}\nmodule load tool\nsrun {SHOW}\n"
    script += f"srun -N1 -x $SLURMD_NODENAME {unload}\n"
    submit = f"sbatch --parsable -p gpu -w v1,a1 --gpuenv=p {write(scratch / 'job.sh', script)}"
    batch_node, *lines, unloaded = mixed.finish(after_login(mixed, trees, submit)[0]).output.splitlines()
    assert sorted(lines[:2]) == [shown(trees, "a1", "zen3"), shown(trees, "v1", "skylake")]
    assert sorted(lines[2:]) == [shown(trees, "a1", "zen3", "zen3"), shown(trees, "v1", "skylake", "skylake")]
    assert unloaded.startswith("gone")
    assert str(scratch) not in unloaded
    # The steps ran no login script on the batch script's node.
    assert trees.logins.read_text().split().count(batch_node) == 1


def test_trees_that_are_not_named_for_a_cpu_are_known_by_the_sites_variable(mixed, scratch):
    trees = TwoTrees(scratch, deps.module_init("environment-modules"), ("old", "new"))
    mixed.configure(trees.config("cuda/12.4"))
    assert after_login(mixed, trees, f"srun -p gpu -w a1 --gpuenv=p {SHOW}") == [shown(trees, "a1", "new")]


def test_a_tree_that_the_user_chose_in_place_of_the_sites_stays_first(mixed, lmod_trees, scratch):
    own = modulefile(scratch / "2019/modules", "cuda/12.4", "setenv CUDA_FOR 2019").parent.parent
    mixed.configure(lmod_trees.config("cuda/12.4", default=True))
    script = f"MODULEPATH={own} srun -p gpu -w a1 printenv CUDA_FOR MODULEPATH"
    assert after_login(mixed, lmod_trees, script) == [f"{own}:{lmod_trees.trees[1]}", "2019"]


def test_profile_d_chooses_the_tree_by_a_file_on_the_node(host, lmod_trees, scratch, with_directories):
    init = deps.module_init("lmod")
    write(scratch / "profile.d/cpu.sh", f"export SITE_CPU=$(cat {write(scratch / 'cpu', 'zen3')})\n")
    write(scratch / "profile.d/quota.sh", f"export QUOTA=1; touch {scratch}/ran\n")
    write(scratch / "profile.d/z.sh", f"export MODULEPATH={scratch}/$SITE_CPU/modules\n. {init}\n")
    host.configure(lmod_trees.config("cuda/12.4", init=init))
    command = [host.gpuenv, "--config", host.config, "run", "p", "--", "printenv", "CUDA_FOR"]
    assert output(host.run(*with_directories({"/etc/profile.d": scratch / "profile.d"}), *command)) == "zen3"
    assert not (scratch / "ran").exists()


def test_validate_reports_the_tree_of_another_cpu(mixed, lmod_trees):
    mixed.configure(lmod_trees.config("cuda/12.4", use=lmod_trees.trees[1]))
    on_skylake, on_zen3 = (mixed.cli("validate", "--node", env={"SLURMD_NODENAME": node}) for node in ("v1", "a1"))
    assert on_skylake.returncode == 1
    assert on_skylake.stderr == Like(f"...modules.use has {lmod_trees.trees[1]}...gets {lmod_trees.trees[0]}...")
    assert "modules.use" not in on_zen3.stderr


def test_the_compiler_that_every_login_has_opens_this_nodes_hierarchy(mixed, trees):
    for tree in trees.trees:
        modulefile(tree, "gcc/12", f"prepend-path MODULEPATH {tree.parent}/for-gcc")
        modulefile(tree.parent / "for-gcc", "mpi/4", f"setenv MPI_FOR {tree.parent.name}")
    write(trees.init, trees.init.read_text() + '[ -n "${LOADEDMODULES-}" ] || module load gcc\n')
    mixed.configure(trees.config("mpi/4", default=True))
    zen3 = trees.root / "zen3"
    found = after_login(mixed, trees, "srun -p gpu -w a1 sh -c 'echo $MPI_FOR $MODULEPATH'")
    assert found == [f"zen3 {zen3}/for-gcc:{zen3}/modules"]


@pytest.mark.parametrize(
    "set_up",
    ["export MODULEPATH={core}; . {init}; module refresh", ". {init}; module use {core}"],
    ids=["assign", "use"],
)
def test_an_init_script_that_sets_the_module_path_up_anew_leaves_the_jobs_own(mixed, scratch, module_init, set_up):
    core, built, own = (scratch / name for name in ("core", "built-with-gcc", "own"))
    modulefile(core, "gcc/12", f"prepend-path MODULEPATH {built}")
    modulefile(core, "tool/1", "setenv TOOL 1")
    for directory, name in ((built, "fftw"), (built, "mpi"), (own, "mine")):
        modulefile(directory, f"{name}/1", f"setenv {name.upper()} 1")
    modulefile(core, "mine/1", "setenv MINE site")
    init = write(scratch / "init", set_up.format(core=core, init=module_init))
    profiles = {name: {"modules": {"init": init, "load": [name]}} for name in ("tool", "mpi")}
    mixed.configure({"profiles": profiles, "partitions": [{"match": "gpu", "default": "tool"}]})

    def shown(loaded, options, script):
        step = f"srun -p gpu {options} bash -c '{script}; echo $TOOL,$FFTW,$MPI,$MINE'"
        return output(mixed.run("bash", "-c", f". {init}; module use {own}; module load {loaded}; {step}"))

    assert shown("gcc", "", "module load fftw mine") == "1,1,,1"
    assert shown("gcc fftw mine", "", "module load mpi") == "1,1,1,1"
    assert shown("gcc fftw", "--gpuenv=mpi", "module load mine") == ",1,1,1"


@pytest.mark.parametrize("guard", ['[ -z "$SITE_READY" ]', "true"], ids=["guarded", "always"])
def test_lmods_reset_does_not_go_back_to_the_login_nodes_tree(mixed, scratch, guard):
    lmod = deps.module_init("lmod")
    trees = TwoTrees(scratch, lmod)
    reset = "export SITE_READY=1 LMOD_SYSTEM_DEFAULT_MODULES=tool; module --initial_load restore 2>/dev/null"
    write(trees.init, f"{trees.init.read_text()}if {guard}; then {reset}; fi\n")
    mixed.configure(trees.config("cuda/12.4", default=True))
    script = "echo $CUDA_FOR; module reset 2>/dev/null; module load cuda/13.0; echo $CUDA_FOR $TOOL_FOR"
    for option in ("", "--gpuenv=p"):
        step = f". {trees.init}; srun -p gpu -w a1 {option} bash -c '{script}'"
        assert output(mixed.run("bash", "-c", step)).split() == ["zen3"] * 3, option


def test_under_a_default_a_script_still_loads_a_module_that_only_the_login_nodes_tree_has(mixed, trees):
    modulefile(trees.trees[0], "old/1", "setenv OLD_FOR skylake")
    mixed.configure(trees.config("cuda/12.4", default=True))
    script = "module load old; module load tool; echo $CUDA_FOR $OLD_FOR $TOOL_FOR"
    step = f". {trees.init}; srun -p gpu -w a1 bash -c '{script}'"
    assert output(mixed.run("bash", "-c", step)) == "zen3 skylake zen3"
