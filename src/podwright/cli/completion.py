"""podwright completion: a script for the shell. It asks `--help` for flags, so it cannot fall behind."""

import argparse
from collections.abc import Sequence

from podwright.cli.main import COMMANDS
from podwright.workloads.kinds import KINDS

_SCRIPT = r"""_podwright() {
  local word=${COMP_WORDS[COMP_CWORD]} last=${COMP_WORDS[COMP_CWORD - 1]} command=${COMP_WORDS[1]} step= choices=
  case $command in -*) command=kubelet ;; esac
  case $command/${COMP_WORDS[2]} in
  upgrade/[a-z]* | service/[a-z]*) step=${COMP_WORDS[2]} ;;
  esac
  if [[ $word == -* ]]; then
    choices=$(podwright "$command" $step --help 2>/dev/null | grep -oE -- '--[a-z][a-z0-9-]+' | sort -u)
  elif [[ $COMP_CWORD == 1 ]]; then
    choices="@COMMANDS@"
  else
    case $command/$last in
    */-o | */--output) choices=json ;;
    */-c | */--container | */-n | */--namespace | */--socket | */--tail | */--since | */--) ;;
    logs/* | exec/* | port-forward/* | explain/* | retry/*)
      choices=$(podwright pods 2>/dev/null | awk 'NR > 1 && $2 ~ /^[a-z0-9.-]+$/ {print $2}') ;;
    upgrade/upgrade) choices="plan apply rollback" ;;
    service/service) choices="install uninstall run" ;;
    get/get | delete/delete | restart/restart | rollback/rollback) choices="@KINDS@" ;;
    completion/completion) choices="bash zsh" ;;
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
    print(_SCRIPT.replace("@COMMANDS@", " ".join(COMMANDS)).replace("@KINDS@", " ".join(KINDS).lower()))
    return 0
