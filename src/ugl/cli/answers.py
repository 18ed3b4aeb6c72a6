"""recommend, similar and evaluate."""

import argparse
import json

import ugl
from ugl.cli.options import add_events, add_out, add_task, as_keywords


def add_commands(commands: argparse._SubParsersAction) -> None:
    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    recommend = add("recommend", "write each user's top items, from the whole catalogue")
    add_events(recommend, required=True)
    recommend.add_argument("--top", type=int, default=10, metavar="N", help="default: %(default)s")
    recommend.add_argument("--new", action="store_true", help="leave out what the user has had")
    recommend.add_argument("--as-of", metavar="TIME", help="use the events before this time (default: the whole log)")
    recommend.add_argument("--users", metavar="FILE", help="a table with a user_id column (default: all in the log)")
    add_out(recommend)
    recommend.set_defaults(handler=_recommend)

    similar = add("similar", "write the users whose served vectors are nearest to a group's")
    similar.add_argument("users", nargs="*", metavar="USER")
    similar.add_argument("--users", dest="file", metavar="FILE", help="a table with a user_id column")
    similar.add_argument("--top", type=int, default=1000, metavar="N", help="default: %(default)s")
    add_out(similar)
    similar.set_defaults(handler=_similar)

    evaluate = add("evaluate", "measure the champions on outcomes since their cutoff, and log it to MLflow")
    add_events(evaluate, required=True)
    evaluate.add_argument("--labels", metavar="FILE", help="the task's labels, where the log does not give them")
    add_task(evaluate, "this task alone (default: all; with --labels, `default` or the only one)")
    evaluate.add_argument("--json", action="store_true", help="print a JSON list")
    evaluate.set_defaults(handler=_evaluate)

    for reader in (recommend, evaluate):
        reader.add_argument("--config", metavar="FILE", help="how to read the files (default: as in training)")


def _recommend(arguments: argparse.Namespace) -> None:
    from ugl.api.serving import listed_users
    from ugl.data.output import check_destination, write_table

    check_destination(arguments.out)
    users = listed_users(arguments.users) if arguments.users else None
    write_table(ugl.recommend(**as_keywords(arguments, "out", "users"), users=users), arguments.out)


def _similar(arguments: argparse.Namespace) -> None:
    from ugl.api.serving import listed_users
    from ugl.data.output import check_destination, write_table

    check_destination(arguments.out)
    listed = listed_users(arguments.file) if arguments.file else []
    write_table(ugl.similar(arguments.users + listed, arguments.top), arguments.out)


def _evaluate(arguments: argparse.Namespace) -> None:
    found = ugl.evaluate(**as_keywords(arguments))
    if arguments.json:
        print(json.dumps([each.model_dump() for each in found], indent=2))
    else:
        print(*(each.sentence for each in found), sep="\n")
