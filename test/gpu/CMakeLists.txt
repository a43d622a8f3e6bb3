# Installed with the probe, so that a machine with a GPU needs nothing else to try the kernels.
gpuenv_fatbin(gpuenv_sweep_choices sweep_choices.cu all-major)
add_executable(gpuenv-gpu-test findings.cpp levels.cpp main.cpp memory_tests.cpp sm_kernel_tests.cpp sweep_choices.cpp)
target_link_libraries(gpuenv-gpu-test PRIVATE gpuenv_kernels gpuenv_sweep_choices gpuenv_self_contained CLI11::CLI11)
gpuenv_install(gpuenv-gpu-test ${GPUENV_LIBEXEC} probe)
