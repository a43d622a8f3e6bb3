"""Each kind of node is judged in its own module tree. The login node's tree, skylake, has no CUDA 13."""

import json
import os
import shutil
import subprocess

import pytest

from test.mixed.conftest import install_filter
from test.mixed.test_placement import WHERE, doctor, script_for, submit_held
from test.mixed.two_trees import TwoTrees
from test.support import Like, modulefile, output
from tools import deps
from tools.files import write

JOB = ["-p", "gpu", "-G1", "--gpuenv=cu130", "--wrap", "true"]


def use_trees(cluster, site, root, names=("skylake", "zen3")):
    trees = TwoTrees(root, deps.module_init("lmod"), names)
    next((trees.trees[0] / "cuda").glob("13.0*")).unlink()
    site["modules"] = {"init": trees.init}
    site["profiles"] = {"cu124": {"modules": {"load": "cuda/12.4"}}, "cu130": {"modules": {"load": "cuda/13.0"}}}
    cluster.configure(site)
    return trees


@pytest.fixture
def root(mixed, request):
    """Not the user's, since doctor runs only the site's modulefiles."""
    return mixed.root / request.node.name[-20:].replace("[", "").rstrip("]")


@pytest.fixture
def job(torches, scratch):
    def script(profile, *lines):
        text = script_for(torches["13"].prefix, *lines)
        return write(scratch / "job", text.replace(" --gpuenv=auto", f" --gpuenv={profile}" if profile else ""))

    return script


def test_doctor_applies_the_profile_and_follows_the_script_in_the_kinds_tree(mixed, site, root, job):
    use_trees(mixed, site, root)
    for script in ([""], ["none", "module load cuda/13.0"]):
        report, kinds = doctor(mixed, job(*script))
        assert (kinds, report["option"]) == ({"v1": "failed", "h01": "passed", "a1": "passed"}, "--constraint=zen3")
        assert [kind["gpu"]["architectures"] for kind in report["kinds"]] == [["sm_70"], ["sm_90"], ["sm_80"]]

    site["partitions"][0].pop("nodes")
    mixed.configure(site)
    assert doctor(mixed, job(""))[1] == {"v1": "failed", "a1,h01": "passed"}


def test_a_module_that_only_the_login_nodes_tree_has_does_not_count_for_other_kinds(mixed, site, root, job):
    next((use_trees(mixed, site, root).trees[1] / "cuda").glob("12.4*")).unlink()
    report, kinds = doctor(mixed, job("cu124", "#SBATCH -w a1"))
    assert (kinds, report["findings"][0]["message"]) == (
        {"a1": "failed"},
        Like("in the module tree zen3, ...unknown...cuda/12.4..."),
    )


def test_a_kind_whose_tree_is_not_known_or_not_seen_is_unchecked(mixed, site, root, job):
    trees = use_trees(mixed, site, root, ("haswell", "genoa"))
    install_filter(mixed)
    assert submit_held(mixed, *JOB) == (Like("...kept off v1...CUDA 13.0..."), "gpu v1")
    wanted = ({"v1": "failed", "a1": "unchecked"}, "--exclude=v1")
    report, kinds = doctor(mixed, job("", "#SBATCH -C a100|v100"))
    assert (kinds, report["option"]) == wanted
    shutil.rmtree(trees.trees[1])
    report, kinds = doctor(mixed, job("", "#SBATCH -C a100|v100"))
    assert (kinds, report["option"]) == wanted
    assert doctor(mixed, job("none", "#SBATCH -w a1", "module load cuda/13.0"))[1] == {"a1": "unchecked"}


def test_the_filter_and_show_find_the_kinds_that_lack_a_profiles_module(mixed, site, root, job):
    trees = use_trees(mixed, site, root)
    install_filter(mixed)
    assert submit_held(mixed, *JOB) == (Like("...kept off v1...tree skylake"), "gpu v1")
    assert submit_held(mixed, job("auto", "module load cuda/13.0"))[1] == "gpu v1"
    shown = mixed.cli("show", "cu130", "-p", "gpu", env={"MODULEPATH": trees.trees[0]})
    top, v100, h100, *_ = shown.stdout.split("\nFor ")
    assert (shown.returncode, shown.stdout.count("module load"), top) == (3, 1, Like("...load from the tree zen3..."))
    assert (v100, h100) == (
        Like("...cannot be applied...skylake..."),
        Like("...can be applied...zen3...CUDAARCHS=90..."),
    )


@pytest.mark.parametrize("system", ["lmod", "environment-modules"])
def test_a_kind_gets_its_tree_from_an_init_script_that_always_looks_at_the_machine(mixed, site, root, job, system):
    """The modulefile for CUDA is common to both trees, and the one for the tool is in each."""
    trees = TwoTrees(root, deps.module_init(system))
    for tree in trees.trees:
        shutil.rmtree(tree / "cuda")
    shutil.rmtree(root / "skylake/13.0")
    modulefile(root / "common", "cuda/13.0", "prepend-path PATH $env(SITE_APPS)/13.0/bin", "setenv FOR $env(SITE_CPU)")
    write(
        trees.init,
        f"""case ${{SLURMD_NODENAME-}} in a1 | h01) export SITE_CPU=zen3 ;; *) export SITE_CPU=skylake ;; esac
export SITE_APPS={root}/$SITE_CPU MODULEPATH={root}/$SITE_CPU/modules:{root}/common
. {deps.module_init(system)}
""",
    )
    site["modules"] = {"init": trees.init}
    site["profiles"]["cu130"] = {"modules": {"load": ["cuda/13.0", "tool/1"]}}
    mixed.configure(site)
    names = ["FOR", "TOOL_FOR", "CUDA_HOME"]
    on_node = output(mixed.run("srun", "-p", "gpu", "-w", "a1", "printenv", *names)).split()
    kinds = json.loads(mixed.cli("show", "cu130", "-p", "gpu", "--json").stdout)["kinds"]
    changes = {one["name"]: one["value"] for kind in kinds if kind["nodes"] == "a1" for one in kind["changes"]}
    assert [changes.get(name) for name in names] == on_node == ["zen3", "zen3", f"{root}/zen3/13.0"]
    assert "skylake" not in str(changes)
    assert doctor(mixed, job("cu130", "#SBATCH -w a1", "nvcc --version"))[1] == {"a1": "passed"}


def test_a_tree_that_is_mounted_from_a_folder_for_one_cpu_may_be_another_on_the_nodes(mixed, site, root, job):
    if os.getuid() != 0 or subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("it needs root, and mounts of its own")
    trees = use_trees(mixed, site, root)
    shutil.copytree(trees.trees[0], root / "apps")
    write(trees.init, f"export MODULEPATH={root}/apps\n. {deps.module_init('lmod')}\n")
    command = [mixed.prefix / "bin/gpuenv", "--config", mixed.config, "doctor", job("cu130", "#SBATCH -w a1")]

    def status_after(mount):
        wrapper = ["unshare", "--mount", "sh", "-ec", f'{mount}; exec "$@"', "sh"]
        return subprocess.run([*wrapper, *command], env=mixed.environment, capture_output=True).returncode

    assert [status_after("true"), status_after(f"mount --bind {trees.trees[0]} {root}/apps")] == [1, 3]


WORK = f'python -c "{WHERE}"'


@pytest.fixture
def submit_with_builds(mixed, site, root, torches):
    """Gives the modules "ml" and "common" a torch in each tree, and returns what submits a script after a login."""

    def prepare(on_skylake, on_zen3):
        trees = use_trees(mixed, site, root)
        for tree, name in zip(trees.trees, (on_skylake, on_zen3), strict=True):
            (tree.parent / "env").symlink_to(torches[name].prefix)
            modulefile(tree, "ml/1", f"prepend-path PATH {torches[name].prefix}/bin")
            modulefile(tree, "common/1", f"prepend-path PATH {root}/$env(SITE_CPU)/env/bin")

        def submit(before, script, options):
            file = write(root / "job", f"#!/bin/bash\n{script}\n")
            sbatch = f"sbatch --parsable -p gpu -G1 --gpuenv=auto {options} {file}"
            return mixed.run("bash", "-c", f". {trees.init}; {before} {sbatch}")

        return submit

    return prepare


def test_auto_chooses_for_the_build_that_a_module_has_on_the_jobs_node(mixed, submit_with_builds):
    submit = submit_with_builds("12", "13")
    for before, script in (("", "module load ml"), ("", "module load common"), ("module load ml;", "")):
        assert mixed.finish(output(submit(before, f"{script}\n{WORK}", "-w a1"))).output.splitlines()[-1] == "a1 cu130"


@pytest.mark.parametrize(("on_skylake", "on_zen3", "excluded"), [("12", "hopper", "a1"), ("hopper", "12", "v1")])
def test_the_filter_goes_by_the_build_in_each_kinds_tree(mixed, submit_with_builds, on_skylake, on_zen3, excluded):
    submit = submit_with_builds(on_skylake, on_zen3)
    install_filter(mixed)
    for before, script in (("", "module load ml"), ("", "module load common"), ("module load ml;", "")):
        result = submit(before, f"{script}\n{WORK}", "--hold")
        shown = mixed.admin("squeue", "-hj", output(result), "-o", "%x").strip()
        assert shown == excluded or "not judged" in result.stderr, (before, script, result.stderr)
