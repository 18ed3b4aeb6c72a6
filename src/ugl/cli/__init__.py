"""The `ugl` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import argparse
import logging
import sys

from ugl.cli import data, models, pipeline, serving
from ugl.schema.errors import UglError


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="ugl", description=sys.modules["ugl"].__doc__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in (pipeline, data, models, serving):
        group.add_commands(commands)
    arguments = parser.parse_args(argv)
    log = logging.getLogger("ugl")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        arguments.handler(arguments)
    except UglError as error:
        print(f"ugl: {error}", file=sys.stderr)
        return error.exit_code
    return 0
