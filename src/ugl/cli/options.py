"""Options that several commands share."""

import argparse
from typing import Any


def add_events(parser: argparse.ArgumentParser, required: bool = False) -> None:
    meaning = "the log: one or more files, folders, globs or URIs"
    parser.add_argument("--events", required=required, action="extend", nargs="+", metavar="FILE", help=meaning)


def add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="FILE", help="Parquet or CSV, by suffix (default: CSV on stdout)")


def add_task(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("--task", metavar="NAME", help=meaning)


def as_keywords(arguments: argparse.Namespace, *printing: str) -> dict[str, Any]:
    """The options as a Python verb takes them, less those that say how to show its result."""
    return {name: value for name, value in vars(arguments).items() if name not in ("handler", "json", *printing)}
