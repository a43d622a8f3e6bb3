# shellcheck shell=bash
# In a job whose profile has a toolkit or modules, BASH_ENV leads here, so each bash script starts by reading this.

_gpuenv_last_word=$_ # Scripts compare $_ with $0, to learn whether they are sourced.

# shellcheck source=/dev/null  # The module system's own BASH_ENV.
if [ -r "${GPUENV_BASH_ENV-}" ]; then . "$GPUENV_BASH_ENV"; fi

# Wraps `module`, if something has defined it anew. The argument only keeps $_ as it is.
_gpuenv_wrap() {
    local definition
    definition=$(declare -f module) || return 0
    [[ $definition != *_gpuenv_module* ]] && declare -F _gpuenv_module >/dev/null || return 0
    eval "_gpuenv_site_$definition"
    # shellcheck disable=SC2317  # The job's script calls it.
    module() { _gpuenv_module "$@"; }
    export -f module _gpuenv_site_module
}

# Tells gpuenv which compiler and toolkit variables the next command sets, as the values may be the profile's own.
_gpuenv_note_settings() {
    local name names=()
    for name in CC CXX CUDAHOSTCXX CUDACXX CUDA_HOME CUDA_PATH CUDA_ROOT; do
        case $BASH_COMMAND in
            "$name="*" "*) ;; # Only for one program.
            "$name="* | "export $name="* | "export "*" $name="*) names+=("$name") ;;
        esac
    done
    ((${#names[@]} == 0)) || eval "$("$GPUENV_COMMAND" bash-hook sets -- "${names[@]}" 2>&9)"
}

# Runs before a command of the script, if there may be something to tell gpuenv. It fails to end the watch, as it must
# where the trap would show in the script's trace. The argument only keeps $_ as it is.
_gpuenv_watch() {
    if [[ $_gpuenv_watches -le 0 || $- == *v* || -n ${BASH_XTRACEFD-} || ! -x ${GPUENV_COMMAND-} ]]; then
        _gpuenv_watches=0
        return 1
    fi
    [[ -z ${GPUENV_UNWATCHED-} ]] || return 0
    if [[ -n ${GPUENV_WATCHED_PATH-} ]]; then
        if [[ ${CUDA_HOME-}:${PATH-} != "$GPUENV_WATCHED_PATH" ]]; then
            eval "$("$GPUENV_COMMAND" bash-hook path 2>&9)"
            GPUENV_WATCHED_PATH=${CUDA_HOME-}:${PATH-}
        fi
        _gpuenv_note_settings
    fi
    [[ -n ${_gpuenv_purge-} ]] || return 0
    case "$BASH_COMMAND " in
        # These may yet put it right.
        "module "* | "ml "* | "source "* | ". "* | "eval "* | "conda "* | "export "* | "for "* | "set "* | "["*)
            return 0
            ;;
    esac
    "$GPUENV_COMMAND" bash-hook purged -- "${_gpuenv_purge[@]}" >/dev/null 2>&9 || :
    unset _gpuenv_purge
}

{
    # Any other shell on the way here has dropped the exported functions.
    if ! declare -F _gpuenv_module >/dev/null && [ -x "${GPUENV_COMMAND-}" ]; then
        eval "$("$GPUENV_COMMAND" bash-hook functions)"
    fi
    eval "${GPUENV_FUNCTIONS-}"
    # This runs after each file that the script sources, such as /etc/profile.d/modules.sh.
    trap '{ _gpuenv_wrap "$_"; } 2>/dev/null' RETURN
    _gpuenv_wrap
    # Only once, and not at a prompt, since this cannot see a DEBUG trap that someone else has set. Any such trap makes
    # bash's own loops many times slower, so it watches only the first commands, which set a job up.
    if [[ $- != *i* && -z ${_gpuenv_watches-} ]]; then
        _gpuenv_watches=300
        trap '{ [[ --_gpuenv_watches -gt 0 && $- != *v* && -z ${_gpuenv_purge-}${BASH_XTRACEFD-} &&
            $BASH_COMMAND != *[CXEHT]=* && ${CUDA_HOME-}:${PATH-} == "${GPUENV_WATCHED_PATH-${CUDA_HOME-}:${PATH-}}" ]]
            } 2>/dev/null || { _gpuenv_watch "$_"; } 9>&2 2>/dev/null || trap - DEBUG' DEBUG
    fi
} 2>/dev/null
: "$_gpuenv_last_word"
