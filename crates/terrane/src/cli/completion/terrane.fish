# Completion of terrane's commands and flags for fish. Made by `terrane completion fish`.
function __terrane_at
  set -l at ''
  for word in (commandline -opc)[2..]
    contains -- "$at/$word" @PATHS@; and set at "$at/$word"
  end
  test "$at" = "$argv[1]"
end
@LEVELS@
