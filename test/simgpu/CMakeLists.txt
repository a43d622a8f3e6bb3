add_compile_options(-O2)  # It runs every thread of every kernel, so even a quick build optimizes it.
# A simulated driver, NVML and NCCL, against NVIDIA's real headers. They are never installed.
function(simulated_library name version)
    add_library(sim_${name} SHARED ${ARGN})
    target_link_libraries(sim_${name} PRIVATE sim_machine gpuenv_nvidia_headers gpuenv_self_contained)
    target_link_options(sim_${name} PRIVATE LINKER:-Bsymbolic)
    set_target_properties(sim_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version} SKIP_BUILD_RPATH ON
                                                 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simgpu)
endfunction()

file(STRINGS settings.txt keys REGEX "^[a-z]")
list(TRANSFORM keys REPLACE " .*" "")
list(JOIN keys " " keys)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS settings.txt)
add_library(sim_machine STATIC machine.cpp)
target_compile_definitions(sim_machine PRIVATE SIMGPU_KEYS=" ${keys} ")
target_link_libraries(sim_machine PUBLIC ${CMAKE_DL_LIBS})

add_library(sim_executor STATIC executor.cpp fibers.cpp)
set_target_properties(sim_executor PROPERTIES UNITY_BUILD OFF)  # fibers.cpp changes what the C library's headers declare.
# `intrinsics` comes first: it stands in for the two headers whose instructions a CPU lacks.
target_include_directories(sim_executor PRIVATE intrinsics ../gpu PUBLIC . ${PROJECT_SOURCE_DIR}/kernels)
target_compile_options(sim_executor PRIVATE -ffp-contract=off -Wno-unknown-pragmas)
add_executable(mutation_score mutation_score.cpp)
target_link_libraries(mutation_score PRIVATE sim_executor)
set_target_properties(mutation_score PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simgpu)

simulated_library(cuda 1 cuda_devices.cpp cuda_memory.cpp cuda_launch.cpp device_memory.cpp)
target_link_libraries(sim_cuda PRIVATE sim_executor)
simulated_library(nvidia-ml 1 nvml_devices.cpp nvml_counters.cpp)
simulated_library(nccl 2 nccl.cpp loopback.cpp real_bootstrap.cpp rendezvous.cpp)
target_link_libraries(sim_nccl PRIVATE sim_cuda)
add_custom_target(simgpu DEPENDS sim_cuda sim_nvidia-ml sim_nccl)
