"""A job goes to the GPUs that can run its software. test/unit/placement_test.cpp has the tables."""

import json
import os
import shutil

import pytest

from test.mixed.conftest import install_filter
from test.mixed.two_trees import TwoTrees
from test.support import Like, output
from tools import deps
from tools.cluster import wait_until
from tools.files import write

WHERE = "import os, torch; print(os.environ['SLURMD_NODENAME'], os.environ['GPUENV_PROFILE'])"


def script_for(prefix, *lines):
    head = ["#!/bin/bash", "#SBATCH -p gpu --gres=gpu:1 --gpuenv=auto", *lines]
    return "\n".join([*head, f"source {prefix}/bin/activate", f'python -c "{WHERE}"\n'])


def doctor(cluster, *arguments):
    result = cluster.cli("doctor", "--json", *arguments)
    report = json.loads(result.stdout)
    assert result.returncode == {"passed": 0, "failed": 1, "unchecked": 3}[report["verdict"]], report
    return report, {kind["nodes"]: kind["verdict"] for kind in report["kinds"]}


def submit(cluster, *options, tries=20):
    """On a busy machine the filter may run out of time, and then the job is submitted again."""
    result = cluster.run("sbatch", "--parsable", "--hold", *options)
    if tries == 1 or "not judged" not in result.stderr:
        return result
    cluster.admin("scancel", output(result))
    return submit(cluster, *options, tries=tries - 1)


def submit_held(cluster, *options, tries=20):
    """What sbatch says, and the job's partitions and excluded nodes."""
    result = submit(cluster, *options, tries=tries)
    shown = cluster.admin("squeue", "-hj", output(result), "--sort=i", "-o", "%P %x").strip()
    return result.stderr.strip(), shown


@pytest.mark.usefixtures("site")
def test_doctor_has_a_result_for_each_kind_and_the_option_that_selects_those_that_work(mixed, torches, scratch):
    report, kinds = doctor(mixed, torches["13"].prefix, "-p", "gpu")
    assert kinds == {"v1": "failed", "h01": "passed", "a1": "passed"}
    assert report["option"] == "--constraint=zen3"
    (fix,) = {one["fix"] for one in report["findings"] if one["severity"] == "error"}
    assert fix.endswith("--constraint=zen3")
    assert mixed.cli("doctor", torches["13"].prefix, "-p", "gpu").stdout == Like("...only some...NODES...v1...sm_70...")
    assert set(doctor(mixed, torches["12"].prefix, "-p", "gpu")[1].values()) == {"passed"}

    script = write(scratch / "job", script_for(torches["13"].prefix, "#SBATCH -C 'a100|v100'"))
    report, kinds = doctor(mixed, script)
    assert (kinds, report["option"]) == ({"v1": "failed", "a1": "passed"}, "--exclude=v1")
    write(script, script_for(torches["13"].prefix, "#SBATCH -C 'a100|v100'", f"#SBATCH {report['option']}"))
    assert doctor(mixed, script)[1] == {"a1": "passed"}


@pytest.mark.usefixtures("site")
def test_without_the_filter_a_job_on_the_wrong_kind_fails_with_the_option(mixed, torches):
    for nodes in ("v1", "v1,a1"):
        result = mixed.batch(script_for(torches["13"].prefix), "-w", nodes)
        assert (result.state, result.output) == ("FAILED", Like("...cannot run on v1...--constraint=zen3\n"))


@pytest.mark.usefixtures("site")
def test_under_auto_several_kinds_agree_on_a_profile_that_suits_them_all(mixed, torches):
    step = ["srun", "-p", "gpu", "-w", "v1,a1,h01", "--gpuenv=auto", torches["12"].python, "-c", WHERE]
    assert sorted(output(mixed.run(*step)).splitlines()) == ["a1 cu124", "h01 cu124", "v1 cu124"]


def assert_each_torch_runs_where_it_can(cluster, scratch, for_cuda_13, for_cuda_12):
    install_filter(cluster)
    for prefix, count, said, wanted in [
        (for_cuda_13, 50, Like("gpuenv: the job is kept off v1..."), {"a1 cu130", "h01 cu130"}),
        (for_cuda_12, 6, "", {"a1 cu124", "h01 cu124", "v1 cu124"}),
    ]:
        script = write(scratch / "job", script_for(prefix, f"#SBATCH -o {scratch}/{count}-%j.out"))
        lines = [submit_held(cluster, script)[0] for _ in range(count)]
        assert (lines, lines[0].count("\n")) == ([said] * count, 0)
        cluster.admin("scontrol", "release", ",".join(cluster.admin("squeue", "-ho", "%A").split()))
        wait_until(lambda: not cluster.admin("squeue", "-h"), "the jobs to end", 900)
        ends = [log.read_text().splitlines()[-1] for log in scratch.glob(f"{count}-*.out")]
        assert (set(ends), len(ends)) == (wanted, count)


@pytest.mark.usefixtures("site")
def test_a_cuda_13_torch_never_starts_on_the_v100_and_a_cuda_12_one_uses_all_kinds(mixed, torches, scratch):
    assert_each_torch_runs_where_it_can(mixed, scratch, torches["13"].prefix, torches["12"].prefix)


@pytest.mark.usefixtures("site")
def test_a_job_is_kept_off_each_gpu_that_any_of_its_programs_has_no_code_for(mixed, torches):
    install_filter(mixed)
    work = "; ".join(f"{torches[name].python} -c 'import torch'" for name in ("12", "hopper"))
    said, shown = submit_held(mixed, "-p", "gpu", "-G1", "--gpuenv=auto", "--wrap", work)
    assert (said, shown) == (Like("...kept off v1...a1...: on v1, ...no code for sm_70..."), "gpu a1,v1")


@pytest.mark.usefixtures("site")
def test_the_filter_only_narrows(mixed, torches, scratch):
    install_filter(mixed)
    script = write(scratch / "job", script_for(torches["13"].prefix))
    assert submit_held(mixed, "-x", "a1", script)[1] == "gpu a1,v1"
    assert submit_held(mixed, "-C", "a100", script) == ("", "gpu")
    assert submit_held(mixed, "--prefer=a100", script)[1] == "gpu v1"
    for options in (["-C", "v100"], ["-w", "v1"], ["--gres=gpu:v100:1"], ["-N3"], ["-x", "a1,h01"], ["--prefer=v100"]):
        said, shown = submit_held(mixed, *options, script)
        assert (said, "v1" in shown) == (Like("gpuenv: warning: ...may fail on v1..."), False)


@pytest.mark.usefixtures("site")
def test_a_job_is_narrowed_only_if_each_node_that_is_left_holds_its_share(mixed):
    install_filter(mixed)
    job = ["-p", "gpu", "--gpuenv=cu130", "--wrap", "true"]
    for options in (
        "--gres=gpu:1 -n3 -c17",
        "--gpus-per-task=1 -n3 -c20",
        "-G3 --gpus-per-node=1",
        "-G3 --cpus-per-gpu=20",
        "--gpus-per-task=1 -n3 --cpus-per-gpu=20",
        "--gres=gpu:1 -N2 -C [v100|a100]",
    ):
        assert submit_held(mixed, *options.split(), *job) == (Like("...may fail on v1..."), "gpu"), options
    for options in ("--gres=gpu:1 -n2 -c17", "-G4", "-G4 --cpus-per-gpu=16", "-G1 --contiguous", "-G2 -N2 -w a1"):
        assert submit_held(mixed, *options.split(), *job)[1] == "gpu v1", options


@pytest.mark.usefixtures("site")
def test_a_named_profile_is_kept_off_the_nodes_that_its_toolkit_cannot_serve(mixed):
    install_filter(mixed)
    job = ["-p", "gpu", "-G1", "--wrap", "true"]
    assert submit_held(mixed, "--gpuenv=cu130", *job) == (Like("...kept off v1...CUDA 13.0..."), "gpu v1")
    assert submit_held(mixed, "--gpuenv=cu124", *job) == ("", "gpu")
    placed = mixed.run("srun", "-p", "gpu", "-G1", "--gpuenv=cu130", "printenv", "GPUENV_GPU_ARCH")
    assert output(placed) != "sm_70" or "not judged" in placed.stderr


@pytest.mark.usefixtures("site")
def test_the_filter_leaves_alone_what_it_need_not_or_cannot_judge(mixed, torches, scratch):
    install_filter(mixed)
    work = f"{torches['13'].python} -c 'import torch'"
    for options in (["--gpuenv=auto"], ["--gpuenv=cu130"], ["-G1"], ["-G1", "--gpuenv=none"]):
        assert submit_held(mixed, "-p", "gpu", *options, "--wrap", work) == ("", "gpu")
    judged = ["-p", "gpu", "-G1", "--gpuenv=auto", "--wrap"]
    assert submit_held(mixed, *judged, f"{torches['13'].python} -m pip install torch==2.5; {work}") == ("", "gpu")
    assert submit_held(mixed, *judged, f": \"'; touch {scratch}/ran; '\"; {work}")[1] == "gpu v1"
    assert not (scratch / "ran").exists()


def test_a_job_that_takes_too_long_to_judge_is_left_alone_and_told_so(mixed, site, scratch):
    install_filter(mixed)
    os.mkfifo(scratch / "never")
    write(site["profiles"]["cu130"]["cuda"] / "bin/nvcc", f"#!/bin/sh\ncat {scratch}/never\n", True)
    said, shown = submit_held(mixed, "-p", "gpu", "-G1", "--gpuenv=cu130", "--wrap", "true", tries=1)
    assert (said, shown) == (Like("gpuenv: warning: ...not judged...any kind of node..."), "gpu")


def test_a_module_that_no_tree_has_is_an_error_unless_the_nodes_may_have_one_more(mixed, site, torches, scratch):
    init = deps.module_init("lmod")
    sites = {name: TwoTrees(mixed.root / name, init) for name in ("two", "unseen")}
    sites["by-name"] = TwoTrees(mixed.root / "by-name", init, ("old", "new"))
    shutil.rmtree(sites["unseen"].trees[1])
    site["profiles"] |= {name: trees.config("cuda/13.00")["profiles"]["p"] for name, trees in sites.items()}
    site["profiles"]["one"] = {"modules": {"init": init, "use": [sites["by-name"].trees[0]], "load": ["cuda/13.00"]}}
    site["partitions"][0]["nodes"][1:] = []
    mixed.configure(site)
    for name, status in (("two", 1), ("unseen", 3), ("by-name", 3)):
        shown = mixed.cli("show", name, "-p", "gpu", env={"MODULEPATH": sites[name].trees[0]})
        assert (shown.returncode, "not run" in shown.stdout) == (status, False), name
    report, kinds = doctor(mixed, write(scratch / "job", script_for(torches["12"].prefix).replace("=auto", "=one")))
    assert set(kinds.values()) == {"failed"}
    assert [(one["id"], one["message"]) for one in report["findings"]] == [("profile-failed", Like("...cuda/13.00..."))]


@pytest.mark.usefixtures("site")
def test_a_job_that_inherits_its_profile_from_a_job_is_placed_too(mixed):
    install_filter(mixed)
    inner = "sbatch --parsable --hold -p gpu -G1 --wrap true"
    for name, wanted in (("cu130", "v1"), ("cu124", ""), ("none", "")):
        job = output(mixed.run("srun", "-p", "gpu", "-w", "a1", f"--gpuenv={name}", "sh", "-c", inner))
        assert mixed.admin("squeue", "-hj", job, "-o", "%x").strip() == wanted


@pytest.mark.usefixtures("site")
@pytest.mark.parametrize("request_", ["--gres=gpu:v100:1", "--gpus=v100:1"])
def test_a_job_that_asks_for_the_wrong_type_of_gpu_is_told_to_change_it(mixed, torches, request_):
    result = mixed.batch(script_for(torches["13"].prefix).replace("--gres=gpu:1", request_))
    assert result.output == Like("...--constraint=zen3, and change the GPU type from v100 to ...a100...")


def test_a_job_is_refused_if_no_node_that_it_can_get_allows_its_profile(mixed, site):
    site["partitions"][0]["nodes"][0]["allow"] = ["cu124"]
    site["partitions"][0]["nodes"][2]["allow"] = ["cu124"]
    mixed.configure(site)
    install_filter(mixed)
    job = ["-p", "gpu", "-G1", "--gpuenv=cu130", "--wrap", "true"]
    refused = submit(mixed, "-C", "v100", *job)
    assert (refused.returncode, refused.stderr) == (1, Like("...can get only v1...cu130..."))
    assert submit_held(mixed, *job)[1] == "gpu v1"
    assert submit_held(mixed, "--exclusive", *[word for word in job if word != "-G1"])[1] == "gpu cpu1,v1"


@pytest.mark.usefixtures("site")
def test_a_component_of_a_heterogeneous_job_does_not_get_the_exclusion_of_the_one_before(mixed, torches, scratch):
    install_filter(mixed)
    new, old = ([torches[name].python, "-c", WHERE] for name in ("13", "12"))
    gpu, v100 = ["-p", "gpu", "-G1"], [":", "-p", "gpu", "-G1", "-C", "v100"]
    ran = mixed.run("srun", "--gpuenv=auto", *gpu, "-C", "a100|v100", *new, *v100, *old)
    assert "v1 cu124" in output(ran) or "not judged" in ran.stderr
    assert mixed.run("salloc", "--gpuenv=cu130", *gpu, *v100, "true").returncode == 0

    script = write(scratch / "job", script_for(torches["13"].prefix))
    assert submit_held(mixed, *gpu, *v100, script)[1].split() == ["gpu", "v1", "gpu"]
    assert submit_held(mixed, "-x", "h01", ":", *gpu, script)[1].split() == ["gpu", "h01,v1", "gpu", "h01"]
    assert submit_held(mixed, *gpu, ":", *gpu, "-x", "v1", script)[1].split() == ["gpu", "v1", "gpu", "v1"]


def test_a_job_that_is_kept_off_nodes_gets_no_advice_and_a_pattern_is_not_called_a_partition(mixed, site):
    site["partitions"][0]["match"] = "*"
    site["partitions"][0]["nodes"][1]["profiles"] = {"hopper": {}}
    mixed.configure(site)
    install_filter(mixed)
    job = ["-p", "gpu", "-G1", "--gpuenv=hopper", "--wrap", "true"]
    assert submit_held(mixed, *job) == (Like('...kept off v1...: profile "hopper" is not available there'), "gpu a1,v1")
    assert submit(mixed, "-C", "v100", *job).stderr == Like("...only on some nodes (h[01-16]) of any partition;...")
