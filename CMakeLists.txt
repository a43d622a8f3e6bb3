cmake_minimum_required(VERSION 3.20)
project(gpuenv VERSION 0.1.0 DESCRIPTION "GPU software profiles and health checks for Slurm" LANGUAGES C CXX)

option(GPUENV_PLUGIN "Build the Slurm plugin; CMAKE_PREFIX_PATH finds a Slurm outside the usual places" ON)
option(GPUENV_WERROR "Treat warnings as errors" OFF)
option(BUILD_TESTING "Build the tests" ON)
set(GPUENV_SANITIZE "" CACHE STRING "Sanitizers for everything built, such as address,undefined")
# The libraries are header-only and slow to parse, so each target reads them once.
option(CMAKE_UNITY_BUILD "Compile each target as one file" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)  # The static libraries need not wait for each other.
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wformat=2 -fstack-protector-strong
                    -ffunction-sections -fdata-sections $<$<BOOL:${GPUENV_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    add_compile_options(-Wno-restrict)  # gcc 12 raises it falsely inside std::string.
endif()
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")  # -O3 only makes the build slower.
add_compile_definitions(_GNU_SOURCE _GLIBCXX_ASSERTIONS GPUENV_VERSION="${PROJECT_VERSION}")
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack,--gc-sections,--as-needed)
if(GPUENV_SANITIZE)
    add_compile_options(-fsanitize=${GPUENV_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${GPUENV_SANITIZE})
endif()

# Whatever runs inside a job or inside Slurm must not depend on the libstdc++ that LD_LIBRARY_PATH happens to offer.
add_library(gpuenv_self_contained INTERFACE)
target_link_options(gpuenv_self_contained INTERFACE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)

function(gpuenv_export_only target map)
    target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${map})
    set_target_properties(${target} PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${map})
endfunction()

# The parts find each other by these relative paths, so the build tree is laid out like the install tree.
set(GPUENV_BIN bin)
set(GPUENV_LIB lib CACHE STRING "The library directory under the prefix, such as lib64")
set(GPUENV_PRIVATE_LIB ${GPUENV_LIB}/gpuenv)
set(GPUENV_LIBEXEC libexec/gpuenv)
function(gpuenv_install target directory component)
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${directory}
                                               LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${directory})
    install(TARGETS ${target} ${ARGN} DESTINATION ${directory} COMPONENT ${component})
endfunction()

# DT_RPATH, which LD_LIBRARY_PATH cannot override, so that a program always gets the libgpuenv of its own tree.
function(gpuenv_link_library target directory)
    file(RELATIVE_PATH way /${directory} /${GPUENV_LIB})
    target_link_libraries(${target} PRIVATE gpuenv)
    target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/${way} BUILD_WITH_INSTALL_RPATH ON)
endfunction()

find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Threads REQUIRED)
find_path(SLURM_INCLUDE_DIR slurm/spank.h)
# A prolog has no PATH, so the gate looks for Slurm's commands beside its headers, as well as in the usual places.
set(GPUENV_SLURM_PREFIX /usr)
if(SLURM_INCLUDE_DIR)
    cmake_path(GET SLURM_INCLUDE_DIR PARENT_PATH GPUENV_SLURM_PREFIX)
endif()

# For --version. The probe fills this in.
set(GPUENV_BUILT_FOR_CUDA "none, as the GPU checks were not built")

add_subdirectory(libgpuenv)
add_subdirectory(kernels)
if(GPUENV_PLUGIN)
    add_subdirectory(spank)
endif()
add_subdirectory(cli)
add_subdirectory(etc)
if(TARGET gpuenv-probe)
    add_subdirectory(test/gpu)
endif()
add_custom_target(installed_parts)
foreach(part gpuenv_cli gpuenv_shadow spank_gpuenv plugin_parts gpuenv-probe gpuenv-gpu-test)
    if(TARGET ${part})
        add_dependencies(installed_parts ${part})
    endif()
endforeach()
if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(test)
endif()
