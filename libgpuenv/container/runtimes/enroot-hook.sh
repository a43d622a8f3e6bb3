#!/bin/sh
# Brings a profile's network plugin into the containers of pyxis. Link it into enroot's hooks.d.
[ -z "${GPUENV_CONTAINER_OFFER-}" ] || exec "$(dirname "$(readlink -f "$0")")/../../bin/gpuenv" enroot-hook
