# The program itself says what may come next, from the table that also parses its options.

function __agentguard_choices
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    if set -l dashes (contains -i -- -- $words)
        __fish_complete_subcommand --commandline $words[(math $dashes + 1)..] $current
    else if not agentguard --complete $words[2..] "$current" 2>/dev/null
        __fish_complete_path $current
    end
end

complete -c agentguard -f -a '(__agentguard_choices)'
