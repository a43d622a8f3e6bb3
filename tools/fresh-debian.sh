#!/usr/bin/env bash
# As root: makes a bare Debian in DIRECTORY, clones this repository's HEAD into it, and runs the demo and the tests there.
# usage: tools/fresh-debian.sh DIRECTORY [SUITE [MIRROR]]
set -euo pipefail
root=${1:?usage: tools/fresh-debian.sh DIRECTORY [SUITE [MIRROR]]}
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)

if [ ! -e "$root/usr/bin/git" ]; then
    debootstrap --variant=minbase --include=ca-certificates,git "${2:-trixie}" "$root" ${3:+"$3"}
fi
# It reaches the network as this machine does, and starts no service when a package is installed.
for setting in /etc/hosts /etc/resolv.conf /etc/pip.conf /etc/apt/apt.conf.d/*prox* /usr/local/share/ca-certificates/*; do
    if [ -e "$setting" ]; then cp --dereference --recursive --parents "$setting" "$root"; fi
done
chroot "$root" update-ca-certificates >/dev/null
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
rm -rf "$root/origin.git" "$root/gpuenv"
git clone --quiet --bare "$checkout" "$root/origin.git"

# With mounts and processes of its own, which end with it. The kernel refuses user namespaces under a plain chroot.
# shellcheck disable=SC2016
unshare --mount --pid --fork --kill-child sh -ec '
    mount --bind "$1" "$1" && cd "$1"
    mount -t proc proc proc && mount --rbind /dev dev && mount --rbind /sys sys
    pivot_root . mnt && umount --lazy /mnt
    git clone --quiet file:///origin.git /gpuenv && cd /gpuenv
    ./run demo && ./run test' sh "$root"
