"""Packages beside the framework: their variants, their tools and their stated needs."""

from tools.files import write
from tools.stand_ins import stand_in_toolkit
from tools.tiny_env import PYTHON
from tools.tiny_libraries import library


def test_only_the_variant_for_this_cuda_has_to_load_and_it_has_to_exist(env, doctor):
    def variant(cuda, cudart):
        return library(env.site / f"quantize/libquantize_cuda{cuda}.so", needs=[cudart])

    env.add_torch(cuda="12.4")
    files = [variant(117, "libcudart.so.11.0"), variant(118, "libcudart.so.11.0")]
    env.record("quantize", "1.0", write(env.site / "quantize/__init__.py", ""), *files)
    doctor(env).only("missing-variant", "error", "quantize 1.0", "libquantize_cuda124.so")
    variant(124, "libcudart.so.12")
    assert doctor(env).problems == []


def test_variants_that_open_cuda_only_later_count_too(env, doctor):
    files = [library(env.site / f"quantize/libquantize_cuda{cuda}.so") for cuda in (121, 122)]
    env.add_torch(cuda="12.4").record("quantize", "1.0", *files)
    doctor(env).only("missing-variant", "error", "libquantize_cuda124.so")


def test_a_package_that_compiles_when_imported_needs_nvcc(env, scratch, doctor):
    env.add_torch().record("deepspeed", "0.15.3", write(env.site / "deepspeed/__init__.py", ""))
    doctor(env, CUDA_HOME=scratch / "none", PATH=env.prefix / "bin").only("missing-tool", "warning", "needs nvcc")
    assert doctor(env, CUDA_HOME=stand_in_toolkit(scratch / "cuda", "12.4")).problems == []


def test_a_cudnn_below_the_frameworks_floor_is_an_error(env, doctor):
    env.add_jax().record("jax-cuda12-plugin", "0.6.2")
    metadata = "Name: jax-cuda12-plugin\nVersion: 0.6.2\nRequires-Dist: nvidia-cudnn-cu12<10.0,>=9.8\n"
    write(env.site / "jax_cuda12_plugin-0.6.2.dist-info/METADATA", metadata)
    env.record("nvidia-cudnn-cu12", "9.1.0.70", env.wheel("cudnn") / "libcudnn.so.9")
    assert ">=9.8" in doctor(env).only("unmet-requirement", "error", "9.1.0.70")
    (env.site / "nvidia_cudnn_cu12-9.1.0.70.dist-info").rename(env.site / "nvidia_cudnn_cu12-9.8.0.87.dist-info")
    assert doctor(env).problems == []


def test_an_extension_in_torchs_cache_is_checked(env, scratch, doctor):
    env.add_torch(exports=["_ZN3c103newEv"])
    cached = scratch / f".cache/torch_extensions/py{PYTHON.replace('.', '')}_cu124/adam/adam.so"
    library(cached, uses=["_ZN3c103oldEv"], needs=["libc10.so"])
    doctor(env, HOME=scratch).only("extension-abi", "error", "adam.so")
    library(cached, uses=["_ZN3c103newEv"], needs=["libc10.so"])
    assert doctor(env, HOME=scratch).problems == []
