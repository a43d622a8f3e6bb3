# shellcheck shell=bash
# gpuenv binds this into an Apptainer container, whose built-in shell runs it after the image's own scripts. It turns
# the preload library on if what gpuenv has brought can load with this image's libc. It needs none of the image's
# programs. That shell's `read` is very slow, so lines are split with IFS.

# Prints why the files cannot load here. The driver and the C++ runtime may come by other routes, and are not checked.
gpuenv_trouble_with() {
    local IFS=$'\n' loader line
    for loader in /lib/ld-musl-*.so.1 /lib64/ld-linux-x86-64.so.2 /lib/ld-linux-aarch64.so.1 ""; do
        # A glibc system may have musl as well.
        if [[ $loader == *musl* && -e /etc/ld.so.conf ]]; then continue; fi
        if [ -e "$loader" ]; then break; fi
    done
    if [[ $loader != *ld-linux* ]]; then
        echo "the image does not use glibc"
        return
    fi
    set -o noglob # The caller's $(...) keeps this from the other scripts.
    for line in $(LD_TRACE_LOADED_OBJECTS=1 LD_PRELOAD=/.gpuenv/lib/libgpuenv_shadow.so:${2-} \
        LD_LIBRARY_PATH=/.gpuenv/lib:${LD_LIBRARY_PATH-} "$loader" "$1" 2>&1); do
        line=${line#$'\t'}
        case $line in
            *" => not found")
                case $line in libcuda.so* | libnvidia-* | libnccl.so* | libstdc++.so* | libgcc_s.so*) continue ;; esac
                echo "the image has no ${line%% *}"
                return
                ;;
            *"version "?GLIBC_*" not found"*)
                echo "${line#*: }"
                return
                ;;
        esac
    done
}

# The job's variables are hidden while these scripts run, and each comes back only if no script has set it.
# In the shell of older runtimes, * matches no line end, so each line is tested by itself.
gpuenv_from_job() {
    local IFS=$'\n' line
    set -o noglob
    for line in ${__exported_env__-}; do
        if [ "${line:0:${#1}+1}" = "$1=" ]; then echo "${line#*=}"; fi
    done
}

gpuenv_do_without_network() {
    unset GPUENV_NET_LIBRARIES
    if [ "$GPUENV_NET_NEED" = required ]; then
        echo "gpuenv: NCCL's network plugin cannot load in this container: $1; this job must use it, so" \
            "change the image, or set NCCL_NET=Socket to run over TCP" >&2
        exit 1
    elif [ "$GPUENV_NET_NEED" = wanted ]; then
        echo "gpuenv: warning: NCCL may use TCP, as its network plugin cannot load in this container: $1" >&2
    fi
}

gpuenv_enter() {
    local plugin=${GPUENV_NET_LIBRARIES:+/.gpuenv/lib/${GPUENV_NET_LIBRARIES##*:}} nccl=${GPUENV_NCCL-} trouble own
    # Usually both can load, and one run of the loader shows that.
    if [ -n "$plugin$nccl" ] && [ -n "$(gpuenv_trouble_with "${plugin:-$nccl}" "$nccl")" ]; then
        trouble=${plugin:+$(gpuenv_trouble_with "$plugin")}
        if [ -n "$trouble" ]; then gpuenv_do_without_network "$trouble"; fi
        if [ -n "$nccl" ] && [ -n "$(gpuenv_trouble_with "$nccl")" ]; then unset GPUENV_NCCL; fi
    fi
    if [ -z "${GPUENV_NET_LIBRARIES-}${GPUENV_NCCL-}" ]; then return; fi
    own=${LD_PRELOAD-$(gpuenv_from_job LD_PRELOAD)}
    export LD_PRELOAD=${own:+$own:}/.gpuenv/lib/libgpuenv_shadow.so
}

# The runtime lists the binds in this variable, for nested containers. A job that is submitted from this one would not
# find gpuenv's. Apptainer lists only their targets, and SingularityCE lists them as they were given.
gpuenv_hide_binds() {
    local binds before after
    binds=,$(gpuenv_from_job "$1"),
    if [[ $binds != *99-zz-gpuenv.sh*/.gpuenv/lib/libgpuenv_shadow.so* ]]; then return; fi
    before=${binds%%/.singularity.d/env/99-zz-gpuenv.sh*}
    after=${binds#*/.gpuenv/lib/libgpuenv_shadow.so}
    binds=${before%,*},${after#*,}
    binds=${binds#,}
    export "$1=${binds%,}"
}

gpuenv_enter
gpuenv_hide_binds APPTAINER_BIND
gpuenv_hide_binds SINGULARITY_BIND
unset GPUENV_NET_NEED
