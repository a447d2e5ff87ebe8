# shellcheck shell=bash
# Completion for bash. The program knows the words; where it has none, file names are offered.

_tideline() {
    local words=("${COMP_WORDS[@]:1:COMP_CWORD}")
    # Bash splits --format=csv into three words.
    if [[ ${words[-1]} == = ]]; then
        words[-1]=
    elif ((COMP_CWORD > 2)) && [[ ${words[-2]} == = ]]; then
        unset 'words[-2]'
    fi
    mapfile -t COMPREPLY < <("${1/#\~/$HOME}" --complete "${words[@]}" 2>/dev/null)
}

complete -o default -F _tideline tideline
