# shellcheck shell=sh
# Link this into /etc/profile.d. A login shell resets PATH, so inside a job this puts the job's gpuenv profile back.
# Its name makes it run after the other scripts there. Outside a profile it does nothing.
if [ -n "${GPUENV_PROFILE-}" ] && [ -x "${GPUENV_COMMAND-}" ]; then
    eval "$("$GPUENV_COMMAND" env)"
    # An interactive bash does not read BASH_ENV by itself.
    # shellcheck source=/dev/null
    case ${BASH_VERSION:+${BASH_ENV-}} in */gpuenv-hook.bash) . "$BASH_ENV" ;; esac
fi
