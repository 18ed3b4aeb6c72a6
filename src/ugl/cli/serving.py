"""The commands that read and steer what Feast serves."""

import argparse
import json
import os
from datetime import datetime

import ugl
from ugl.cli.options import add_out, add_task
from ugl.cli.summaries import status_summary
from ugl.runtime.home import require_home


def add_commands(commands: argparse._SubParsersAction) -> None:
    lookup = commands.add_parser("lookup", help="show users' served vectors and features")
    lookup.add_argument("users", nargs="+", metavar="USER")
    lookup.add_argument("--json", action="store_true", help="print a JSON list")
    lookup.set_defaults(handler=_lookup)

    serve = commands.add_parser("serve", help="answer with scores and top items over HTTP, by user ID")
    serve.add_argument("--port", type=int, default=8080, metavar="P", help="default: %(default)s")
    serve.add_argument(
        "--host", default="127.0.0.1", help="the address to listen on; there is no login (default: %(default)s)"
    )
    serve.set_defaults(handler=_serve)

    history = commands.add_parser("history", help="add to each row the features that were current at its time")
    history.add_argument("--rows", required=True, metavar="FILE", help="a table with user_id and ts")
    add_out(history)
    history.add_argument("--config", help="a file or preset, for column names and the time zone")
    history.set_defaults(handler=_history)

    for reader in (lookup, history):
        reader.add_argument("--version", type=int, metavar="N", help="a pinned encoder version (default: the champion)")

    promote = commands.add_parser("promote", help="serve an encoder with its scorers, or one task's scorer")
    promote.add_argument("version", type=int, metavar="VERSION")
    add_task(promote, "VERSION is of this task's scorer (default: of the encoder, with the scorers that came with it)")
    promote.set_defaults(handler=lambda arguments: print(ugl.promote(arguments.version, arguments.task).sentence))

    rollback = commands.add_parser("rollback", help="go back to the previous champion")
    add_task(rollback, "this task's scorer alone (default: the encoder, with the scorers that came with it)")
    rollback.set_defaults(handler=lambda arguments: print(ugl.rollback(arguments.task).sentence))

    status = commands.add_parser("status", help="show the encoder's and each task's versions, and what is served")
    status.add_argument("--json", action="store_true", help="print it as JSON")
    status.set_defaults(handler=_status)

    erase = commands.add_parser("erase", help="remove users from all that ugl keeps, and keep them out for good")
    erase.add_argument("users", nargs="*", metavar="USER")
    erase.add_argument("--users", dest="file", metavar="FILE", help="a table with a user_id column")
    erase.set_defaults(handler=_erase)


def _serve(arguments: argparse.Namespace) -> None:
    require_home()
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # A request's work is too small to share among cores.
    from ugl.service.server import serve

    serve(arguments.host, arguments.port)


def _status(arguments: argparse.Namespace) -> None:
    status = ugl.status()
    print(status.model_dump_json(indent=2) if arguments.json else status_summary(status))


def _lookup(arguments: argparse.Namespace) -> None:
    answers = ugl.lookup(arguments.users, arguments.version)
    if arguments.json:
        print(json.dumps(answers, default=_shown))
    else:
        blocks = ([f"{name:<22}{_shown(value)}" for name, value in one.items() if value is not None] for one in answers)
        print("\n\n".join(map("\n".join, blocks)))


def _shown(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, dict):
        scored = {task: each for task, each in value.items() if each["status"] != "missing"}
        return (
            "; ".join(
                f"{task} {each['score']:.5g} (version {each['scorer_version']}, as of {_shown(each['as_of'])})"
                for task, each in scored.items()
            )
            or "none"
        )
    if isinstance(value, float):
        return f"{value:.5g}"
    return text if (text := str(value)).isprintable() else repr(text)


def _history(arguments: argparse.Namespace) -> None:
    from ugl.data.output import check_destination, write_table

    check_destination(arguments.out)
    write_table(ugl.history(arguments.rows, arguments.version, arguments.config), arguments.out)


def _erase(arguments: argparse.Namespace) -> None:
    from ugl.api.serving import listed_users

    listed = listed_users(arguments.file) if arguments.file else []
    stored = ugl.erase(arguments.users + listed)
    print(f"Erased {sum(stored.values()):,} of {len(stored):,} users; later runs and refreshes leave all of them out.")
    if unknown := [user for user, found in stored.items() if not found]:
        print(f"No features were stored for {', '.join(map(repr, unknown[:10]))}{', ...' * (len(unknown) > 10)}.")
