"""What the commands that read manifests share."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from podwright.machine.files import Finder, Found, read_paths
from podwright.manifests import rules
from podwright.model.errors import PodwrightError

PATHS_HELP = "workloads, Services, claims, ConfigMaps and Secrets; - is standard input"


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-R", "--recursive", action="store_true", help="read subdirectories too")
    parser.add_argument(
        "-n", "--namespace", type=_namespace, default="", help="for objects that name none (default: default)"
    )


def finder_for(options: argparse.Namespace) -> Finder:
    return Finder(options.recursive, options.namespace)


def read_whole_or_fail(paths: Sequence[Path], options: argparse.Namespace) -> Found:
    """For a command that changes something. It prints the problems, and one error stops it all."""
    finder = finder_for(options)
    found = read_paths(paths, finder.list, finder.read)
    for problem in found.problems:
        print(problem, file=sys.stderr)
    if found.failed:
        raise PodwrightError("nothing has been changed, because a manifest has an error.")
    if not found.manifests:
        raise PodwrightError("there is no object in those files that one machine uses.")
    return found


def _namespace(text: str) -> str:
    if text and not rules.LABEL.accepts(text):
        raise argparse.ArgumentTypeError(rules.LABEL.remedy)
    return text
