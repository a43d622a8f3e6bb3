# The toolchain of tools/portable.sh, which gives the processor and the directories.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES GPUENV_PROCESSOR GPUENV_COMPILER GPUENV_HEADERS GPUENV_LIBELF GPUENV_LIBELF_HEADERS)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${GPUENV_PROCESSOR})
set(triple ${GPUENV_PROCESSOR}-conda-linux-gnu)
set(CMAKE_C_COMPILER ${GPUENV_COMPILER}/bin/${triple}-gcc)
set(CMAKE_CXX_COMPILER ${GPUENV_COMPILER}/bin/${triple}-g++)
set(CMAKE_PREFIX_PATH ${GPUENV_HEADERS})
set(GPUENV_OLDEST_GLIBC 2.28)
string(COMPARE EQUAL "${GPUENV_LIB}" lib CMAKE_INSTALL_SO_NO_EXE)  # Libraries are executable in an .rpm, and not in a .deb.

# libelf is the only library that is linked. What it needs in turn is the business of the node's own libelf.
find_library(ELF_LIBRARY elf PATHS ${GPUENV_LIBELF} PATH_SUFFIXES lib usr/lib/${GPUENV_PROCESSOR}-linux-gnu NO_DEFAULT_PATH)
set(CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES ${GPUENV_LIBELF_HEADERS}/include)

# Assertions would otherwise name this machine's directories.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH checkout)
foreach(directory ${checkout} ${GPUENV_COMPILER} ${GPUENV_HEADERS})
    list(APPEND prefix_maps -ffile-prefix-map=${directory}=.)
endforeach()
list(JOIN prefix_maps " " CMAKE_C_FLAGS_INIT)
set(CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT})

# conda-forge's own specs give everything an RPATH into the compiler's directory.
set(CMAKE_SHARED_LINKER_FLAGS_INIT -specs=builtin.specs)
set(CMAKE_MODULE_LINKER_FLAGS_INIT -specs=builtin.specs)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-specs=builtin.specs -static-libstdc++ -static-libgcc -Wl,--allow-shlib-undefined")
