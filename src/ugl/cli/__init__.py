"""The `ugl` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import argparse
import io
import logging
import os
import signal
import sys

import ugl
from ugl.cli import answers, data, models, pipeline, serving
from ugl.runtime.collector import collect_less
from ugl.runtime.redaction import redact
from ugl.schema.errors import UglError


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="ugl", description=ugl.__doc__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in (pipeline, data, models, answers, serving):
        group.add_commands(commands)
    arguments = parser.parse_args(argv)
    collect_less()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # like the files that it writes, whatever the locale
    log = logging.getLogger("ugl")
    log.handlers = [logging.StreamHandler()]
    log.propagate = False
    log.setLevel(logging.INFO)
    try:
        arguments.handler(arguments)
    except UglError as error:
        print(f"ugl: {error}", file=sys.stderr)
        return error.exit_code
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        print(f"ugl: {redact(str(error))}", file=sys.stderr)
        return UglError.exit_code
    except KeyboardInterrupt:
        print("\nugl: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    return 0
