# shellcheck shell=bash
# Completion for gpuenv. The commands and options come from its own --help, and the profiles from the config.

_gpuenv() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command='' choices i
    for ((i = 1; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
            --) return ;;
            --config) ((i += 1)) ;;
            -*) ;;
            *) command=${command:-${COMP_WORDS[i]}} ;;
        esac
    done
    case $previous:$word:$command in
        --config:* | --python:* | --search:*) return ;;
        --level:*) choices='passive quick deep' ;;
        --shell:*) choices='sh csh fish' ;;
        --partition:* | -p:*) choices=$(sinfo --noheader --format=%R 2>/dev/null) ;;
        *:-*) choices=$("$1" ${command:+"$command"} --help 2>/dev/null | grep '^ *-' | grep -oE -- '--[a-z-]+') ;;
        --profile:* | *:show | *:run | *:env) choices=$("$1" list --json 2>/dev/null | sed -n 's/^ *"name": "\(.*\)",$/\1/p') ;;
        *: | help:*) choices=$("$1" --help | sed -n '/^Subcommands:/I,/^$/s/^  \([a-z]\+\) .*/\1/p') ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _gpuenv gpuenv
