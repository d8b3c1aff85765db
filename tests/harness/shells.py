"""What the real shells complete."""

import subprocess

# Each prints what the shell offers for $LINE, with the completions in $SCRIPT. zsh completes only at a
# terminal, so it prints the line as it is after a tab, which shows a word only if there is just one.
COMPLETERS = {
    "bash": """
        . "$SCRIPT"; read -ra COMP_WORDS <<<"$LINE"
        [[ $LINE != *' ' ]] || COMP_WORDS+=('')
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _agentguard; echo "${COMPREPLY[@]}"
    """,
    "fish": "source $SCRIPT; complete -C $LINE | cut -f1",
    "zsh": """
        zmodload zsh/zpty; zpty shell zsh -fi
        zpty -w shell 'fpath=(${SCRIPT:h} $fpath); autoload compinit; compinit -u -D; print $((6*7))ready'
        zpty -r shell seen '*42ready*'; zpty -w shell $LINE$'\\t\\x01print -r -- $((7*7)) '
        zpty -r shell seen '*49 agentguard*'$'\\n'; print -r -- ${seen##*49 agentguard}
    """,
}


def completions(shell, script, line, env, **arguments):
    return subprocess.run([shell, "-c", COMPLETERS[shell]], env={**env, "SCRIPT": str(script), "LINE": line},
                          check=True, text=True, stdout=subprocess.PIPE, **arguments).stdout.split()
