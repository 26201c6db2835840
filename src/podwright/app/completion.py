"""podwright completion: a script for the shell. It asks `--help` for flags, so it cannot fall behind."""

import argparse
from collections.abc import Sequence

from podwright.app.main import COMMANDS

_SCRIPT = r"""_podwright() {
  local word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} choices=
  case $command in -*) command=kubelet ;; esac
  if [[ $word == -* ]]; then
    choices=$(podwright "$command" --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]+' | sort -u)
  elif [[ $COMP_CWORD == 1 ]]; then
    choices="@COMMANDS@"
  elif [[ $COMP_CWORD == 2 ]]; then
    case $command in
    logs | exec | explain | retry)
      choices=$(podwright pods 2>/dev/null | awk 'NR > 1 && $2 ~ /^[a-z0-9.-]+$/ {print $2}') ;;
    upgrade) choices="plan apply rollback" ;;
    completion) choices="bash zsh" ;;
    esac
  fi
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
complete -o default -F _podwright podwright"""


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="podwright completion",
        description="Print a script that completes commands, flags and pods. Use: source <(podwright completion bash)",
    )
    parser.add_argument("shell", choices=["bash", "zsh"])
    if parser.parse_args(argv).shell == "zsh":
        print("autoload -U +X compinit bashcompinit && compinit && bashcompinit")
    print(_SCRIPT.replace("@COMMANDS@", " ".join(COMMANDS)))
    return 0
