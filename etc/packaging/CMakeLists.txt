# Three packages, each as a .deb and an .rpm. None owns a file under /etc or /var, or has a script that enables
# anything, so upgrading or removing them leaves the config and the gate's history alone.
set(CPACK_PACKAGE_CONTACT "The gpuenv developers <gpuenv@example.org>" CACHE STRING "The packages' maintainer")
set(CPACK_GENERATOR DEB RPM)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
if(GPUENV_OLDEST_GLIBC)
    # dpkg-shlibdeps would name this machine's releases of the libraries, which this build has not used.
    set(libc "libc6 (>= ${GPUENV_OLDEST_GLIBC}), ")
    set(CPACK_DEBIAN_RUNTIME_PACKAGE_DEPENDS "${libc}libelf1 | libelf1t64")
    string(REPLACE x86_64 amd64 architecture ${CMAKE_SYSTEM_PROCESSOR})
    string(REPLACE aarch64 arm64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${architecture})
else()
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/${GPUENV_LIB})
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/triggers ${CMAKE_CURRENT_SOURCE_DIR}/shlibs)
set(CPACK_RPM_COMPONENT_INSTALL ON)
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_LICENSE Apache-2.0)
set(CPACK_RPM_PACKAGE_RELEASE 2)
set(CPACK_RPM_PACKAGE_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RPM_COMPRESSION_TYPE xz)
set(CPACK_RPM_SPEC_INSTALL_POST /bin/true)  # CPack has stripped the files, with the tools for their processor.
# RHEL refuses MD5 in FIPS mode. A node does not need pkg-config just because the package has a .pc file.
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _binary_filedigest_algorithm 8
%define _build_id_links none
%define __requires_exclude ^/usr/bin/pkg-config$")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    /usr/libexec /usr/share/man /usr/share/man/man1 /usr/share/man/man5 /usr/share/man/man8 /usr/${GPUENV_LIB}/pkgconfig
    /usr/${GPUENV_LIB}/cmake /usr/share/bash-completion /usr/share/bash-completion/completions /usr/share/zsh)

set(CPACK_COMPONENTS_ALL "")
macro(gpuenv_package component name summary description)
    string(TOUPPER ${component} key)
    list(APPEND CPACK_COMPONENTS_ALL ${component})
    set(CPACK_DEBIAN_${key}_PACKAGE_NAME ${name})
    set(CPACK_DEBIAN_${key}_DESCRIPTION "${summary}\n${description}")
    set(CPACK_RPM_${key}_PACKAGE_NAME ${name})
    set(CPACK_RPM_${key}_PACKAGE_SUMMARY ${summary})
    set(CPACK_RPM_${key}_PACKAGE_DESCRIPTION ${description})
    if(NOT ${component} STREQUAL runtime)
        set(CPACK_DEBIAN_${key}_PACKAGE_DEPENDS "${libc}gpuenv (= ${PROJECT_VERSION})")
        set(CPACK_RPM_${key}_PACKAGE_REQUIRES "gpuenv = ${PROJECT_VERSION}-${CPACK_RPM_PACKAGE_RELEASE}")
    endif()
    install(FILES copyright DESTINATION share/doc/${name} COMPONENT ${component})
    gpuenv_install_compressed(${CMAKE_CURRENT_SOURCE_DIR}/changelog share/doc/${name} ${component})
endmacro()

gpuenv_package(runtime gpuenv "GPU software profiles and health checks for Slurm"
               "The gpuenv command, its library and its preload library. It needs no CUDA.")
if(TARGET gpuenv-probe)
    gpuenv_package(probe gpuenv-probe "CUDA and NCCL self-checks for gpuenv's gate"
                   "For nodes with GPUs. It opens the driver's libraries at run time.")
endif()
if(GPUENV_PLUGIN)
    string(REGEX MATCH "^([0-9]+)\\.([0-9]+)" release ${GPUENV_BUILT_FOR_SLURM})
    math(EXPR next_minor "${CMAKE_MATCH_2} + 1")
    set(after ${CMAKE_MATCH_1}.${next_minor})
    gpuenv_package(plugin gpuenv-slurm${release} "gpuenv's plugin for Slurm ${release}"
                   "Adds --gpuenv to srun, sbatch and salloc, once plugstack.conf lists it.")
    set(CPACK_DEBIAN_PLUGIN_PACKAGE_PROVIDES gpuenv-slurm)
    set(CPACK_DEBIAN_PLUGIN_PACKAGE_CONFLICTS gpuenv-slurm)
    set(CPACK_DEBIAN_PLUGIN_PACKAGE_REPLACES gpuenv-slurm)
    set(CPACK_RPM_PLUGIN_PACKAGE_PROVIDES gpuenv-slurm)
    # Slurm refuses a plugin from any other release. One that was not installed from a package cannot be depended on.
    if(GPUENV_SLURM_PREFIX STREQUAL /usr)
        foreach(bound ">= ${release}" "<< ${after}")
            string(APPEND CPACK_DEBIAN_PLUGIN_PACKAGE_DEPENDS ", slurm-wlm-basic-plugins (${bound}) | slurm-smd (${bound})")
        endforeach()
        # SchedMD and EPEL call it slurm, and OpenHPC slurm-ohpc.
        string(APPEND CPACK_RPM_PLUGIN_PACKAGE_REQUIRES ", ((slurm >= ${release} with slurm < ${after})"
                                                        " or (slurm-ohpc >= ${release} with slurm-ohpc < ${after}))")
    endif()
endif()

# One line of plugstack.conf then serves for the .deb and the .rpm.
if(GPUENV_OLDEST_GLIBC AND GPUENV_LIB STREQUAL lib64)
    file(CREATE_LINK ../../lib64/gpuenv/spank_gpuenv.so ${CMAKE_CURRENT_BINARY_DIR}/spank_gpuenv.so SYMBOLIC)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/spank_gpuenv.so DESTINATION lib/gpuenv COMPONENT plugin)
endif()
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "")
include(CPack)
