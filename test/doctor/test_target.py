"""Whether the GPU and its driver can run the environment."""

import shutil

import pytest

from tools import deps
from tools.simulated_node import SimulatedNode
from tools.tiny_env import TAG
from tools.tiny_libraries import library, nccl


@pytest.mark.parametrize(
    ("codes", "gpu", "runs"),
    [
        (("sm_60", "sm_86"), "sm_61", True),
        (("sm_60", "sm_86"), "sm_89", True),
        (("sm_60", "sm_86"), "sm_80", False),
        (("sm_60", "sm_86"), "sm_70", False),
        (("sm_70", "compute_70"), "sm_120", True),
        (("sm_70", "compute_70"), "sm_61", False),
        (("sm_90a", "compute_90a", "sm_100f"), "sm_90", True),
        (("sm_90a", "compute_90a", "sm_100f"), "sm_103", True),
        (("sm_90a", "compute_90a", "sm_100f"), "sm_120", False),
    ],
)
def test_a_gpu_runs_code_of_its_own_family_and_older_ptx(env, doctor, codes, gpu, runs):
    report = doctor(env.add_torch(gpu=codes), "--gpu", gpu, "--driver", "575.51")
    assert sorted(report.json["frameworks"][0]["architectures"]) == sorted(codes)
    if runs:
        assert report.problems == []
    else:
        fix = report.only("no-gpu-code", "error", f"no code for {gpu}", "libtorch_cuda.so", codes[0])
        assert fix.endswith("install torch==2.6.0" if gpu == "sm_61" else "install torch==2.10.0")


def test_any_library_for_other_cards_is_an_error_unless_its_package_has_one_that_runs(env, doctor):
    env.add_torch()
    hopper = library(env.site / "kernels/libhopper.so", gpu=("sm_90a", "compute_90a", "sm_100f"))
    doctor(env, "--gpu", "sm_86").only("no-gpu-code", "error", hopper)
    library(env.site / f"kernels/_C.{TAG}.so", gpu=("sm_60", "sm_86"))
    assert doctor(env, "--gpu", "sm_86").problems == []
    own_nccl = nccl(env.wheel("nccl"), gpu=("sm_90a", "compute_90a", "sm_100f"))
    doctor(env, "--gpu", "sm_86").only("no-gpu-code", "error", own_nccl)


@pytest.mark.parametrize(
    ("cuda", "driver", "needed"),
    [("12.1", "450.80.02", 525), ("13.0", "575.51", 580), ("12.4", "535.104.05", None), ("11.8", "450.80.02", None)],
)
def test_a_driver_must_be_of_the_frameworks_major_cuda(env, doctor, cuda, driver, needed):
    report = doctor(env.add_torch(cuda=cuda), "--driver", driver)
    assert (
        "install torch==" in report.only("driver-too-old", "error", f"needs driver {needed} or newer")
        if needed
        else not report.problems
    )


def test_ptx_that_is_newer_than_the_driver_matters_only_where_it_would_be_compiled(env, doctor):
    env.add_torch(gpu=("sm_70", "compute_70"))
    doctor(env, "--gpu", "sm_90", "--driver", "535.104").only(
        "driver-too-old", "error", "only PTX for sm_90", "needs driver 575"
    )
    assert doctor(env, "--gpu", "sm_75", "--driver", "535.104").problems == []


def test_stubs_are_an_error_for_the_loader_and_none_for_the_linker(env, doctor):
    env.add_torch()
    stubs = deps.toolkit_libraries("cuda-12.9") / "stubs"
    assert (
        doctor(env, LD_LIBRARY_PATH=stubs).only("wrong-libcuda", "error", f"{stubs}/libcuda.so is a stub")
        == "unset LD_LIBRARY_PATH"
    )
    assert doctor(env, LIBRARY_PATH=stubs).problems == []
    copy = shutil.copy(stubs / "libcuda.so", env.prefix / "libcuda.so.1")
    doctor(env, LD_LIBRARY_PATH=env.prefix).only("wrong-libcuda", "error", f"{copy} is a stub")


def test_a_forward_compatibility_driver_must_suit_the_real_one_and_the_card(host, env, scratch, doctor):
    env.add_torch()
    copy = library(scratch / "compat/libcuda.so.550.54.15")
    (copy.parent / "libcuda.so.1").symlink_to(copy.name)
    assert doctor(env, "--driver", "470.57.02", LD_LIBRARY_PATH=copy.parent).problems == []
    doctor(env, "--driver", "570.86", LD_LIBRARY_PATH=copy.parent).only(
        "wrong-libcuda", "error", copy, "is not newer than the driver"
    )
    node = SimulatedNode(scratch / "gpus")
    node.describe({"name": "NVIDIA GeForce RTX 3090", "driver": "535.104.05"})
    host.configure({"gate": {"library_path": node.directory}})
    doctor(env, LD_LIBRARY_PATH=copy.parent).only("wrong-libcuda", "error", "does not work on a NVIDIA GeForce")


def test_the_target_is_the_option_or_the_partition_or_this_machine_or_noted_as_unknown(host, env, scratch, doctor):
    def target(*options):
        report = doctor(env, *options).json
        return (
            report["gpu"]["architectures"],
            report["driver"],
            [item["id"] for item in report["findings"]].count("skipped"),
        )

    config = {"partitions": [{"match": "p4", "gpu": {"arch": "sm_61", "driver": "470.57.02"}}, {"match": "other"}]}
    host.configure(config | {"gate": {"library_path": SimulatedNode(scratch / "gpus").directory}})
    assert target() == (["sm_90"], "550.90", 0)
    assert target("--partition", "p4") == (["sm_61"], "470.57", 0)
    assert target("--partition", "p4", "--gpu", "8.0") == (["sm_80"], "470.57", 0)
    assert target("--gpu", "sm_80") == (["sm_80"], None, 1)
    assert target("--partition", "other") == ([], None, 2)
