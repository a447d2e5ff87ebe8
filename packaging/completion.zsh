#compdef tideline
# Completion for zsh. The program knows the words; where it has none, file names are offered.

local -a found
found=(${(f)"$(${~words[1]} --complete "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
if (($#found)); then
    compadd -a found
else
    _files
fi
