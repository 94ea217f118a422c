#compdef terrane
# Completion of terrane's commands and flags for zsh. Made by `terrane completion zsh`.
_terrane() {
  local at word
  local -a commands switches valued
  for word in ${words[2,CURRENT-1]}; do
    case $at/$word in @PATHS@) at=$at/$word ;; esac
  done
  case $at in
@LEVELS@
  esac
  if compset -P '-*='; then
    _files
  elif [[ $PREFIX == -* ]]; then
    _describe flag switches -- valued -S =
  elif (( $#commands )); then
    _describe command commands
  else
    _files
  fi
}
# The file is either loaded from fpath to complete a word, or sourced.
if [[ $funcstack[1] == _terrane ]]; then _terrane "$@"; else compdef _terrane terrane; fi
