"""`gpuenv explain ID` uses what the job's programs were seen to load."""

import json

import pytest

from test.slurm.records import GPU_JOB, driver, opener, store  # noqa: F401
from test.support import Like, marked
from tools import deps
from tools.files import write
from tools.tiny_env import TinyEnv
from tools.tiny_libraries import library, nccl


def explained(cluster, script, *options):
    job = cluster.submit(script, *(options or GPU_JOB))
    cluster.finish(job)
    return json.loads(cluster.cli("explain", job, "--json").stdout)


def ids(report):
    return [(finding["id"], finding["severity"]) for finding in report["findings"]]


@pytest.fixture
def cudnn(cluster, scratch):
    file = library(scratch / "site/libcudnn.so.7")
    cluster.configure({"profiles": marked("alpha") | {"dnn": {"cudnn": file}}})
    return file


def test_a_library_that_the_log_does_not_name_leads_to_the_profile_that_has_it(cluster, opener, driver, cudnn):
    report = explained(cluster, f"{opener} {driver} libcutensor.so.99 libcudnn.so.7; echo 'no backend'; exit 1")
    cause = report["findings"][0]
    assert (cause["id"], cause["fix"], report["confirmed"]) == (
        "missing-library",
        "Submit the job with --gpuenv=dnn",
        False,
    )
    assert cause["line"] == Like(f"{opener} ... libcudnn.so.7 ...")


def test_a_miss_alone_is_no_finding(cluster, scratch, opener, driver, cudnn):
    assert ids(explained(cluster, f"{opener} {driver} libcudnn.so.7")) == []
    other = library(scratch / "libcudnn.so.6")
    assert (
        explained(cluster, f"{opener} {driver} libcutensor.so.99 libcudnn.so.7 {other}; exit 1")["blame"] == "unknown"
    )


def test_the_notes_confirm_a_missing_library_although_the_script_changed_the_path(cluster, opener, cudnn):
    report = explained(cluster, f"LD_LIBRARY_PATH= {opener} libcudnn.so.7 why; exit 1", "--gpuenv=dnn")
    assert (report["confirmed"], report["findings"][0]["fix"]) == (True, Like(f"...Keep {cudnn.parent} on..."))


def test_two_copies_of_a_library_are_named_beside_a_crash(cluster, scratch, opener, driver):
    one, other = nccl(scratch / "one"), nccl(scratch / "other", "2.14.3+cuda11.7")
    report = explained(cluster, f"{opener} {driver} {one} {other} crash")
    [warning] = (finding for finding in report["findings"] if finding["id"] == "two-copies")
    assert warning["line"] == Like(f"...{one}...{other}")
    assert ids(explained(cluster, f"{opener} {driver} {one} {other}")) == []


def test_gpus_that_no_program_used_are_named_only_if_the_job_was_watched(cluster, opener, driver):
    four = ["--gpuenv=alpha", "--gpus-per-node=4"]
    report = explained(cluster, "echo trained", *four)
    assert (report["blame"], ids(report)) == ("none", [("gpu-unused", "warning")])
    assert report["findings"][0]["line"].startswith("This job had 4 GPUs")
    assert ids(explained(cluster, f"srun -N1 {opener} {driver}", *four)) == []
    cluster.configure({"profiles": {"alpha": {"shadow": "path"}}})
    assert ids(explained(cluster, "echo trained", *four)) == []


def test_doctor_is_given_the_observed_python_where_no_traceback_names_it(cluster, scratch):
    env = TinyEnv(scratch / "venv").add_torch("2.4.1", "12.1").break_nccl()
    cluster.configure({"profiles": marked("alpha") | {"nccl": {"nccl": deps.site_nccl()}}})
    quiet = write(scratch / "train.py", "try:\n    import torch\nexcept OSError as error:\n    raise SystemExit(error)")
    report = explained(cluster, f"{env.python} {quiet}")
    assert (report["confirmed"], report["findings"][0]["fix"]) == (True, Like("...--gpuenv=nccl"))


def test_a_driver_that_is_absent_is_not_called_too_old(cluster, opener, driver):
    message = "echo 'CUDA error: CUDA driver version is insufficient for CUDA runtime version'; exit 1"
    assert explained(cluster, f"{opener} {driver}; {message}")["findings"][0]["id"] == "driver-too-old"
    assert explained(cluster, f"{opener} /absent/libcuda.so.1; {message}")["findings"][0]["id"] == "no-gpu-seen"


def test_a_job_that_asked_for_no_gpu_is_not_blamed_on_a_library_that_it_tried(cluster, opener, cudnn):
    script = f"{opener} libcufft.so.99; echo 'RuntimeError: No CUDA GPUs are available'; exit 1"
    assert ids(explained(cluster, script, "--gpuenv=dnn"))[0] == ("no-gpu-seen", "error")
    assert ids(explained(cluster, script, "--gpuenv=dnn", "--gpus=1"))[0] == ("missing-library", "error")
