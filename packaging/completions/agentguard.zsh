#compdef agentguard
# The program itself says what may come next, from the table that also parses its options.

local -a choices
local lines dashes=${words[(i)--]}

if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
elif lines=$(agentguard --complete "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null); then
    choices=(${(f)${lines//$'\t'/:}})
    _describe word choices
else
    _files
fi
