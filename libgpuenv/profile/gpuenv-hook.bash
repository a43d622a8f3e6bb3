# shellcheck shell=bash
# In a job whose profile has to do with modules, BASH_ENV leads here, so each bash script starts by reading this.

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

{
    # Any other shell on the way here has dropped the exported functions.
    if ! declare -F _gpuenv_module >/dev/null && [ -x "${GPUENV_COMMAND-}" ]; then
        eval "$("$GPUENV_COMMAND" bash-hook functions)"
    fi
    eval "${GPUENV_FUNCTIONS-}"
    # This runs after each file that the script sources, such as /etc/profile.d/modules.sh.
    trap '{ _gpuenv_wrap "$_"; } 2>/dev/null' RETURN
    _gpuenv_wrap
} 2>/dev/null
: "$_gpuenv_last_word"
