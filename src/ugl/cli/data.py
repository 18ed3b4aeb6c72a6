"""validate, tokens, simulate and download."""

import argparse
import shlex
from pathlib import Path

import ugl
from ugl.cli.options import add_events, add_out, as_keywords


def add_commands(commands: argparse._SubParsersAction) -> None:
    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    validate = add("validate", "check files as `run` would, without training")
    add_events(validate)
    validate.add_argument("--labels", metavar="FILE", help="user_id, ts, label and, for item tasks, item_id")
    validate.add_argument("--items", metavar="FILE", help="item attributes")
    validate.add_argument("--users", metavar="FILE", help="user attributes")
    validate.add_argument("--config", metavar="FILE", help="a YAML or JSON file, or a preset")
    validate.add_argument("--out", metavar="FOLDER", help="where the report goes (default: under UGL_HOME)")
    validate.add_argument("--json", action="store_true", help="print the checks as JSON")
    validate.set_defaults(handler=_validate)

    tokens = add("tokens", "write each user's action, lost and silence tokens")
    add_events(tokens, required=True)
    tokens.add_argument("--as-of", metavar="TIME", help="use the events before this time (default: the whole log)")
    add_out(tokens)
    tokens.add_argument("--config", metavar="FILE", help="a YAML or JSON file, or a preset")
    tokens.set_defaults(handler=_tokens)

    simulate = add("simulate", "write a seeded multi-game log, with ad impressions as labels")
    simulate.add_argument("--out", default="simulated", metavar="FOLDER", help="default: %(default)s")
    for name, meaning in (("users", "how many players"), ("days", "how long a log"), ("seed", "another log")):
        simulate.add_argument(f"--{name}", type=int, default=argparse.SUPPRESS, metavar="N", help=meaning)
    simulate.set_defaults(handler=_simulate)

    download = add("download", "fetch a public game log (CC BY 4.0) and label it for churn")
    download.add_argument("name", metavar="NAME", help="outriders-churn or granturismo-churn")
    download.add_argument("--out", metavar="FOLDER", help="default: the name")
    download.add_argument("--base-url", metavar="URL", help="a mirror of the publisher's Data folder")
    download.set_defaults(handler=_download)


def _validate(arguments: argparse.Namespace) -> None:
    from ugl.schema.validation import RefusedError, Validation

    try:
        validation = ugl.validate(**as_keywords(arguments))
    except ugl.InputError as error:
        if arguments.json:
            refused = error.validation if isinstance(error, RefusedError) else Validation.unreadable(error)
            print(refused.model_dump_json(indent=1))
        raise
    if arguments.json:
        print(validation.model_dump_json(indent=1))
        return
    for check in validation.checks:
        print(f"ok  {check.name:<16} {check.detail}")
    for note in validation.notes:
        print(f"note: {note}")


def _tokens(arguments: argparse.Namespace) -> None:
    from ugl.api.data import encoded_tokens
    from ugl.data.output import check_destination, write_tables

    check_destination(arguments.out)
    write_tables(encoded_tokens(arguments.events, arguments.as_of, arguments.config), arguments.out)


def _simulate(arguments: argparse.Namespace) -> None:
    size = {name: value for name, value in vars(arguments).items() if name in ("users", "days", "seed")}
    simulation = ugl.simulate(arguments.out, **size)
    print(f"Wrote {len(simulation.events):,} events and {len(simulation.labels):,} ad impressions.")
    _print_next_step(Path(arguments.out), "events", "labels", "items", "users")


def _download(arguments: argparse.Namespace) -> None:
    _print_next_step(ugl.download(arguments.name, arguments.out, base_url=arguments.base_url), "events", "labels")


def _print_next_step(folder: Path, *tables: str) -> None:
    options = (f"--{table} {shlex.quote(str(folder / f'{table}.parquet'))}" for table in tables)
    print("Train with: ugl run", *options)
