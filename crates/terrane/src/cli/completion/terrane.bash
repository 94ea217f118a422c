# Completion of terrane's commands and flags for bash. Made by `terrane completion bash`.
_terrane() {
  local at="" previous="" word commands="" flags="" current=${COMP_WORDS[COMP_CWORD]}
  # bash takes -flag=value as three words.
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $previous == = ]] || case $at/$word in @PATHS@) at=$at/$word ;; esac
    previous=$word
  done
  COMPREPLY=()
  [[ $previous == = || $current == = ]] && return
  case $at in
@LEVELS@
  esac
  [[ $current == -* ]] && commands=$flags
  for word in $commands; do
    [[ $word == "$current"* ]] && COMPREPLY+=("$word")
  done
  # The bash that macOS comes with has no compopt.
  [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == *= ]] && compopt -o nospace 2>/dev/null
  return 0
}
complete -o default -F _terrane terrane
