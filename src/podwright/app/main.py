"""The entry point that the `podwright` scripts of existing installations import."""

from podwright.cli.main import main

__all__ = ["main"]
