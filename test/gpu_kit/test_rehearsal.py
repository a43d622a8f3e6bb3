"""One run of all six stages on the simulator, with stand-ins for compute-sanitizer and torch."""

import json
import re
import time
from pathlib import Path

import pytest

from test.gpu_kit.rehearsal import Rehearsal, add_computing_torch
from test.support import output_of, processes_mentioning
from tools.files import ROOT, write
from tools.simulated_node import serial_number, uuid
from tools.tiny_env import TinyEnv


def listening_addresses(kit):
    """Of the TCP sockets of the kit's Slurm, as /proc has them."""
    sockets = set()
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "exe").readlink() == kit / "slurm/lib/ld.so":
                sockets |= {str(descriptor.readlink()) for descriptor in (process / "fd").iterdir()}
        except OSError:
            continue
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    return {row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}


@pytest.fixture(scope="module")
def whole(kit, tmp_path_factory):
    """GPU 0 belongs to someone else, and the kit is started inside a job of a site's Slurm."""
    rehearsal = Rehearsal(kit, tmp_path_factory.mktemp("kit"))
    rehearsal.gpus.describe({"0.process": 1, "1.minor": 5})
    rehearsal.add_sanitizer()
    rehearsal.add_power_meter()
    site_conf = write(rehearsal.directory / "site/slurm.conf", "This is no config, and stops whatever reads it.\n")
    rehearsal.environment |= {"SLURM_CONF": str(site_conf), "SLURM_JOB_ID": "77", "SLURMD_NODENAME": "site1"}
    rehearsal.addresses = set()
    process = rehearsal.start(python=add_computing_torch(TinyEnv(rehearsal.directory / "venv")))
    while process.poll() is None:
        rehearsal.addresses |= listening_addresses(kit)
        time.sleep(0.1)
    rehearsal.results = rehearsal.finish(process)
    return rehearsal


def test_every_stage_passes_and_one_archive_and_one_page_are_left(whole):
    results = whole.results
    assert (results.status, results.verdicts) == (0, dict.fromkeys(range(1, 7), "PASSED")), results.page
    archive, page = results.left
    assert (archive.name, page.read_text()) == (page.stem + ".tar.gz", results.page)
    assert results.files["summary.txt"] == results.page


def test_the_summary_cannot_be_mistaken_for_a_gpus(whole):
    assert whole.results.page.splitlines()[1].startswith("NOT A REAL GPU")
    assert f"libcuda  {whole.gpus.directory}/libcuda.so.1" in whole.results.page


def test_the_figures_stand_beside_their_targets_and_limits(whole):
    gate, speed = whole.results.stage(3), whole.results.stage(4)
    assert re.search(r"passive: 1 of 1 runs passed; prolog [\d.]+ s .*? target 0.3 s", gate)
    assert re.search(r"quick: 3 of 3 runs passed; prolog [\d.]+ s .*? target 1 s", gate)
    assert re.search(r"memory-bandwidth on GPU 1: median [\d.]+ gb_per_s, spread \d+% to \d+%; drains under 60%", gate)
    assert re.search(r"sm-speed on GPU 1: median [\d.]+ gflops, spread \d+% to \d+%; warns under 75%", gate)
    (default,) = (row for row in json.loads(whole.results.files["4-speed/sweep.out"])["sweep"] if row["is_default"])
    assert f"sweep: {default['gb_per_s']:.0f} GB/s, {default['gb_per_s'] / default['copy_gb_per_s']:.1%} of" in speed
    assert re.search(r"power of deep: 432 W of 700 W.* TFLOP/s .* power of torch: 432 W of 700 W", speed)


def test_each_run_of_the_gate_has_a_timeline_in_the_order_of_its_checks(whole):
    timelines = whole.results.files["3-gate/timelines.txt"].split("\n\n")
    quick = [timeline for timeline in timelines if timeline.startswith("quick-")]
    assert len(quick) == 3
    for number, timeline in enumerate(quick, 1):
        shown = re.findall(r"(?m)^ +([\d.]+) +[\d.]+  \w+ +(\S+)", timeline)
        checks = json.loads(whole.results.files[f"3-gate/quick-{number:02}.out"])["checks"]
        ran = sorted((check for check in checks if check["started_s"] is not None), key=lambda one: one["started_s"])
        assert shown == [(f"{check['started_s']:.3f}", check["id"]) for check in ran]
        assert "memory" in dict(map(reversed, shown))


def test_each_of_the_sanitizers_tools_gets_the_small_tests(whole):
    for tool in ("memcheck", "racecheck", "initcheck", "synccheck"):
        assert re.match(
            rf"--tool {tool} .*/gpuenv-gpu-test --small kernels\n", whole.results.files[f"2-sanitizer/{tool}.out"]
        )


def test_the_list_of_answers_has_every_function_that_the_probe_calls(whole):
    listed = whole.results.files["5-answers/cuda.out"] + whole.results.files["5-answers/nvml.out"]
    assert re.search(r"(?m)^cuMemAlloc_v2\tmore than is free\t2\t[\d.]+\t$", listed)
    assert re.search(r"(?m)^nvmlDeviceGetMinorNumber\t\t0\t[\d.]+\t5$", listed)
    # The simulator loads no PTX, so the calls that need a kernel are only in the source.
    asked = listed + (ROOT / "test/gpu_kit/kit/helpers/ask_cuda.py").read_text()
    headers = "".join((ROOT / f"kernels/api/{name}_api.hpp").read_text() for name in ("cuda", "nvml"))
    called = set(re.findall(r"GPUENV_FUNCTION(?:_AS)?\((\w+)", headers)) - {"cuGetErrorName", "nvmlErrorString"}
    assert len(called) > 60
    assert {name for name in called if not re.search(rf'{name}(_v\d)?["\t]', asked)} == set()


def test_the_main_job_runs_behind_the_prolog_on_the_profiles_nccl(whole):
    assert "passed shadowing" in whole.results.stage(6)
    assert re.search(r"using the site's \S+/site-nccl/libnccl.so.2", whole.results.files["6-job/torch.err"])
    report = json.loads(whole.results.files["6-job/prolog-2.json"])
    assert [check["status"] for check in report["checks"] if check["id"] == "memory"] == ["passed"]


def test_only_the_first_idle_gpu_is_used(whole):
    assert set(whole.gpus.log("context")) == {uuid(1)}


def test_the_private_slurm_listens_on_loopback_only_and_leaves_nothing(whole, kit):
    assert len(whole.addresses) >= 2
    assert {address.partition(":")[0] for address in whole.addresses} == {"0100007F"}
    assert processes_mentioning(str(kit)) == []
    (work,) = set(re.findall(r"/tmp/gpuenv-kit-\w+", "".join(whole.results.files.values())))
    assert not Path(work).exists()
    assert list(whole.home.iterdir()) == []
    assert output_of("find", kit, "-newer", kit / "version", "-type", "f") == ""


def test_nothing_in_the_results_identifies_a_gpu(whole):
    everything = whole.results.page + "".join(whole.results.files.values())
    assert '"serial": "(serial)"' in everything
    for gpu in range(4):
        assert serial_number(gpu) not in everything
        assert f"-{uuid(gpu).split('-')[1]}" not in everything
    assert uuid(0)[-17:] not in everything
