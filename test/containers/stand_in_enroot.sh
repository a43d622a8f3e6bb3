#!/bin/sh
# What `enroot start` 4.1 does with an image, in namespaces that are new already: it runs the hooks, makes the mounts,
# changes the root, and stops there with the container's variables.
set -eu
export ENROOT_ROOTFS="$1" ENROOT_MOUNTS=/mnt/fstab ENROOT_ENVIRON=/mnt/environment
mount -t tmpfs none /mnt
mount --bind "$1" "$1"
cat "$1/etc/environment" >$ENROOT_ENVIRON
{ echo /proc /proc none; echo /dev /dev none; echo /sys /sys none; cat "$1/etc/fstab"; } >$ENROOT_MOUNTS
for hook in "$HOME"/.config/enroot/hooks.d/*.sh; do
    if [ -x "$hook" ]; then "$hook"; fi
done
while read -r source target type _; do
    source=$(printf %b "$source") target=$1$target
    if [ ! -f "$source" ]; then
        mkdir -p "$target"
    elif [ ! -e "$target" ]; then
        mkdir -p "${target%/*}" && : >"$target"
    fi
    if [ "$type" = tmpfs ]; then mount -t tmpfs none "$target"; else mount --rbind "$source" "$target"; fi
done <$ENROOT_MOUNTS
cd "$1"
set --
while IFS= read -r line; do set -- "$@" "$line"; done <$ENROOT_ENVIRON
mkdir -p .old
pivot_root . .old
# shellcheck disable=SC2016
exec /usr/bin/env -i "$@" /bin/sh -c 'kill -STOP $$'
