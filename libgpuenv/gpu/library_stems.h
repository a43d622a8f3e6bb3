#pragma once

// How the names of GPU libraries start. This is C, so that the preload library can use it too.

#define GPUENV_DRIVER_STEMS "libcuda.so", "libnvidia-"
#define GPUENV_CUDA_STEMS                                                                                           \
    "libcuda", "libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver", "libcusparse", "libcupti",          \
        "libcutensor", "libnccl", "libnvrtc", "libnvJitLink", "libnvshmem", "libnpp", "libnvjpeg", "libnvToolsExt", \
        "libnvvm", "libnvinfer", "libnvonnxparser"
