# Bash completion for kfanin. It reads the commands and options from the program's own --help.

# Prints the words that may follow the command words typed so far.
_kfanin_commands() {
    local program=$1 typed=$2
    "$program" --help | sed -nE '/^Commands:/,/^$/s/^  ([a-z-]+( [a-z-]+)?) .*/\1/p' |
        sed -nE "s/^$typed([a-z-]+).*/\\1/p" | uniq
}

_kfanin() {
    local program=${1/#\~/$HOME} current=$2 word typed="" words name=()
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        words=$(_kfanin_commands "$program" "$typed")
        [[ $'\n'$words$'\n' == *$'\n'"$word"$'\n'* ]] || break
        typed+="$word "
        name+=("$word")
    done
    if [[ $current == -* ]]; then
        words=$("$program" "${name[@]}" --help | sed -nE 's/^ +(-., )?(--[a-z-]+).*/\2/p')
    else
        words=$(_kfanin_commands "$program" "$typed")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

# With nothing to offer, as after -c, bash completes file names.
complete -o default -F _kfanin kfanin
