# shellcheck shell=bash disable=SC2154  # The lists of packages are in setup.sh.
# The build that the packages are made from. It takes nothing from this machine's compiler or libc, and so runs on any
# distribution with glibc 2.28 or newer. ./run sources this file.

# usage: portable_build x86_64|aarch64 lib|lib64 TARGET...
portable_build() {
    local processor=$1 lib=$2 compiler headers libelf libelf_headers
    shift 2
    compiler=$(dependency "compiler-$processor")
    headers=$(dependency headers)
    libelf=$(dependency "libelf-$processor")
    libelf_headers=$(dependency libelf-x86_64)  # Debian's lie among those of its libc.
    configure "build/portable/$processor" --toolchain "$PWD/tools/portable.cmake" -DGPUENV_LIB="$lib" \
        -DGPUENV_PROCESSOR="$processor" -DGPUENV_COMPILER="$compiler" -DGPUENV_HEADERS="$headers" \
        -DGPUENV_LIBELF="$libelf" -DGPUENV_LIBELF_HEADERS="$libelf_headers" -DGPUENV_PROBE=ON
    cmake --build "build/portable/$processor" --parallel "$(nproc)" --target "$@"
}

# usage: package x86_64|aarch64
package() {
    local processor=$1 tree=build/portable/$1 packages=build/packages kind
    if [ "$processor" != "$(uname -m)" ]; then packages+=/$processor; fi
    need_packages "${build_packages[@]}" dpkg-dev file rpm
    mkdir -p "$packages"
    rm -f "$packages"/*.{deb,rpm}
    # Only one file is compiled again for the other library directory.
    for kind in RPM:lib64 DEB:lib; do
        portable_build "$processor" "${kind#*:}" installed_parts
        cpack --config "$tree/CPackConfig.cmake" -G "${kind%:*}" >"$tree/cpack.log"
    done
    mv "$tree"/packages/*.{deb,rpm} "$packages"
    ls "$packages"/*.{deb,rpm}
}

# The plugin is for this machine's Slurm, which the kit carries.
gpu_kit() {
    local processor libelf
    processor=$(uname -m)
    need_packages "${build_packages[@]}" "${cluster_packages[@]}"
    portable_build "$processor" lib installed_parts slurm_launcher only_loopback
    libelf=$(dependency "libelf-$processor")
    GPUENV_BUILD=$PWD/build/portable/$processor "$tools_venv/bin/python" -m tools.gpu_kit build/gpu-kit "$libelf/lib"
}

# Debian's libelf needs Debian's libc, so the tests run on that, and not on the one that they were built against.
unit_tests_on_aarch64() {
    local libelf
    need_packages "${build_packages[@]}" qemu-user
    portable_build aarch64 lib unit_tests
    libelf=$(dependency libelf-aarch64)
    say "skipping the unit test tagged [vfork]: under qemu, the child of a vfork does not share its parent's memory"
    qemu-aarch64 -L "$libelf" build/portable/aarch64/libexec/gpuenv/unit_tests '~[vfork]'
}
