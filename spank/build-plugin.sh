#!/bin/sh
# Builds the plugin for the site's own Slurm. Its C++ is prebuilt, with the C++ runtime inside, so this needs only a C
# compiler.
set -eu
umask 022

usage="usage: build-plugin SLURM_PREFIX

Builds gpuenv's plugin for the Slurm in SLURM_PREFIX, such as /usr or /opt/slurm, and installs it.
CC names the C compiler. With DESTDIR, the files go under that directory, and the installation is not changed."

fail() {
    printf 'build-plugin: %s\n' "$1" >&2
    exit 1
}

case $#:${1-} in
    1:-h | 1:--help) echo "$usage" && exit ;;
    1:/*) slurm=$1 ;;
    1:[!-]*) slurm=$PWD/$1 ;;
    *) echo "$usage" >&2 && exit 2 ;;
esac
# Without this, the compiler would quietly take the headers of another Slurm from /usr/include.
for header in slurm.h spank.h; do
    [ -f "$slurm/include/slurm/$header" ] ||
        fail "$slurm/include/slurm/$header is missing; install Slurm's headers, or give the prefix that has them"
done

self=$(readlink -f "$0")
libraries=${self%/@GPUENV_LIBEXEC@/*}/@GPUENV_PRIVATE_LIB@
parts=$libraries/plugin-parts
target=${DESTDIR-}$libraries
mkdir -p "$target"
[ -w "$target" ] || fail "cannot write to $target; run this as root, or set DESTDIR"

# Every srun loads the plugin, so it is replaced in one step, and only by one that is complete.
unfinished=$target/.spank_gpuenv.so.$$
trap 'rm -f "$unfinished"' EXIT
"${CC:-cc}" -shared -fPIC -O2 -fstack-protector-strong -Werror=implicit-function-declaration -s -o "$unfinished" \
    -I"$slurm/include" "$parts/entry.c" "$parts/slurm_api.c" "$parts/prebuilt.o" -pthread -ldl -lm \
    -Xlinker --version-script="$parts/exports.map" -Wl,--gc-sections,-z,relro,-z,now,-z,noexecstack,-z,nodelete ||
    fail "the compiler failed, so the plugin was not changed"
mv -f "$unfinished" "$target/spank_gpuenv.so"
# A prolog has no PATH, so the gate finds Slurm's commands through this link.
ln -sfT "$slurm" "$target/slurm"

printf 'Built %s. Its line for plugstack.conf is:\n' "$target/spank_gpuenv.so"
printf 'required %s\n' "$libraries/spank_gpuenv.so"
