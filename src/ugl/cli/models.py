"""embed, predict and ui."""

import argparse
import signal

import ugl
from ugl.cli.options import add_events, add_out, add_task


def add_commands(commands: argparse._SubParsersAction) -> None:
    embed = _add_model_command(commands, "embed", "write each user's vector, from the champion encoder")
    embed.add_argument("--as-of", metavar="TIME", help="use the events before this time (default: the whole log)")
    embed.set_defaults(handler=_embed)

    predict = _add_model_command(commands, "predict", "score rows, each from the events before its own time")
    predict.add_argument(
        "--rows", metavar="FILE", help="user_id, ts and any item_id (default: everyone, as of the log's end)"
    )
    predict.add_argument("--items", metavar="FILE", help="item attributes (default: those seen in training)")
    predict.add_argument("--users", metavar="FILE", help="user attributes (default: those seen in training)")
    predict.add_argument("--explain", action="store_true", help="add each row's top reasons")
    add_task(predict, "the task whose scorer answers (default: `default`, or the only one)")
    predict.set_defaults(handler=_predict)

    ui = commands.add_parser("ui", help="browse runs and models in MLflow, on this machine only")
    ui.add_argument("--port", type=int, default=5000, help="default: %(default)s")
    ui.set_defaults(handler=_ui)


def _add_model_command(commands: argparse._SubParsersAction, name: str, summary: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    add_events(parser, required=True)
    add_out(parser)
    parser.add_argument("--version", type=int, metavar="N", help="a registered version (default: the champion)")
    parser.add_argument("--config", metavar="FILE", help="how to read the files (default: as in training)")
    return parser


def _embed(arguments: argparse.Namespace) -> None:
    from ugl.data.output import check_destination, write_table

    check_destination(arguments.out)
    vectors = ugl.embed(arguments.events, arguments.as_of, version=arguments.version, config=arguments.config)
    write_table(vectors, arguments.out)


def _predict(arguments: argparse.Namespace) -> None:
    from ugl.data.output import check_destination, write_table

    check_destination(arguments.out)
    options = {name: getattr(arguments, name) for name in ("items", "users", "explain", "task", "version", "config")}
    write_table(ugl.predict(arguments.events, arguments.rows, **options), arguments.out)


def _ui(arguments: argparse.Namespace) -> None:
    # So that `kill` stops the server too, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    ugl.ui(arguments.port)
