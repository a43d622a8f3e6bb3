# The probe needs nvcc and NVIDIA's headers to build, and links none of NVIDIA's libraries.
set(GPUENV_PROBE AUTO CACHE STRING "Build the GPU checks: ON, OFF, or AUTO for wherever nvcc and the headers are found")
set(GPUENV_CUDA_FLAGS "" CACHE STRING "More options for nvcc, such as -ccbin=g++-13")
if(NOT GPUENV_PROBE)
    return()
endif()
find_program(GPUENV_NVCC nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
cmake_path(GET GPUENV_NVCC PARENT_PATH nvcc_directory)
file(GLOB header_directories ${nvcc_directory}/../include ${nvcc_directory}/../targets/*/include)
find_path(GPUENV_CUDA_INCLUDE_DIR cuda.h HINTS ${header_directories})
find_path(GPUENV_NVML_INCLUDE_DIR nvml.h HINTS ${header_directories})
find_path(GPUENV_NCCL_INCLUDE_DIR nccl.h HINTS ${header_directories})
foreach(part GPUENV_NVCC GPUENV_CUDA_INCLUDE_DIR GPUENV_NVML_INCLUDE_DIR GPUENV_NCCL_INCLUDE_DIR)
    if(NOT ${part} AND GPUENV_PROBE STREQUAL AUTO)
        message(WARNING "${part} was not found, so the GPU checks are not built. A login node does not need them.")
        return()
    elseif(NOT ${part})
        message(FATAL_ERROR "${part} was not found. Set it, or build without the GPU checks: -DGPUENV_PROBE=OFF")
    endif()
endforeach()

execute_process(COMMAND ${GPUENV_NVCC} --version OUTPUT_VARIABLE about_nvcc COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${GPUENV_NVCC} --list-gpu-code OUTPUT_VARIABLE archs COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "release ([0-9.]+)" about_nvcc "${about_nvcc}")
set(release ${CMAKE_MATCH_1})
string(REGEX MATCHALL "sm_[0-9]+" archs "${archs}")
list(SORT archs COMPARE NATURAL)
list(JOIN archs " " archs)
set(GPUENV_BUILT_FOR_CUDA "${release}, for ${archs}" PARENT_SCOPE)

# An object library that has the compiled `source` as the symbol `name`.
# "all" is code for each architecture and PTX for the newest. Uncompressed, since old drivers lack the new formats.
# With _GNU_SOURCE, glibc 2.41 declares cospi in a way that clashes with CUDA 12's headers.
function(gpuenv_fatbin name source architectures)
    set(kernels ${PROJECT_SOURCE_DIR}/kernels)
    cmake_path(GET source STEM stem)
    set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/${stem}.fatbin)
    file(GLOB device_sources CONFIGURE_DEPENDS ${kernels}/device/*)
    add_custom_command(OUTPUT ${fatbin} DEPENDS ${source} ${device_sources} COMMENT "Compiling ${source}"
        COMMAND ${GPUENV_NVCC} -fatbin -std=c++17 -U_GNU_SOURCE -arch=${architectures} --threads 0 --no-compress
                -Wno-deprecated-gpu-targets -Xptxas=--warn-on-spills,--warn-on-local-memory-usage
                $<$<BOOL:${GPUENV_WERROR}>:--Werror=all-warnings> ${GPUENV_CUDA_FLAGS} -I${kernels}
                ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${fatbin}
        COMMAND_EXPAND_LISTS)
    add_library(${name} OBJECT ${kernels}/fatbin.c ${fatbin})
    target_compile_definitions(${name} PRIVATE GPUENV_FATBIN="${fatbin}" GPUENV_SYMBOL="${name}")
    set_source_files_properties(${kernels}/fatbin.c PROPERTIES OBJECT_DEPENDS ${fatbin} SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
gpuenv_fatbin(gpuenv_fatbin device/kernels.cu all)

add_library(gpuenv_nvidia_headers INTERFACE)
target_include_directories(gpuenv_nvidia_headers SYSTEM INTERFACE
    ${GPUENV_CUDA_INCLUDE_DIR} ${GPUENV_NVML_INCLUDE_DIR} ${GPUENV_NCCL_INCLUDE_DIR})
# The host works out the kernels' answers bit for bit, so it must not fuse operations of its own accord.
target_compile_options(gpuenv_nvidia_headers INTERFACE -ffp-contract=off -Wno-unknown-pragmas)

file(GLOB sources CONFIGURE_DEPENDS api/*.cpp checks/*.cpp probe/*.cpp)
add_library(gpuenv_kernels STATIC ${sources} $<TARGET_OBJECTS:gpuenv_fatbin>)
target_include_directories(gpuenv_kernels PUBLIC .)
target_link_libraries(gpuenv_kernels PUBLIC layer_health gpuenv_nvidia_headers)

add_executable(gpuenv-probe main.cpp)
target_link_libraries(gpuenv-probe PRIVATE gpuenv_kernels gpuenv_self_contained)
gpuenv_install(gpuenv-probe ${GPUENV_LIBEXEC} probe)
