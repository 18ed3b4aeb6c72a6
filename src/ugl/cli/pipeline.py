"""The commands that run, compile and submit the DAGs."""

import argparse
from typing import Any

import ugl
from ugl.cli.options import add_events, add_task, as_keywords
from ugl.cli.summaries import run_summary


def add_commands(commands: argparse._SubParsersAction) -> None:
    config = argparse.ArgumentParser(add_help=False)
    config.add_argument("--config", metavar="FILE_OR_PRESET", help="the experiment's settings")
    config.add_argument("--image", help="the container image that runs the steps")
    printing = argparse.ArgumentParser(add_help=False)
    printing.add_argument("--json", action="store_true", help="print the result as JSON")
    here = argparse.ArgumentParser(add_help=False, parents=[config, printing])
    add_events(here)
    here.add_argument("--runner", choices=("subprocess", "docker"), default="subprocess", help="where steps run")
    cluster = argparse.ArgumentParser(add_help=False, parents=[config])
    cluster.add_argument(
        "--deployment", metavar="FILE", help="resources, secrets, schedules and other cluster settings"
    )
    training = argparse.ArgumentParser(add_help=False)
    add_task(training, "the name of the task of --labels, or of the config's `task` (default: `default`)")
    training.add_argument(
        "--encoder", metavar="champion|N", help="fit the tasks on a registered encoder, and pretrain nothing"
    )

    def command(name: str, summary: str, handler: Any, *parents: argparse.ArgumentParser) -> argparse.ArgumentParser:
        parser = commands.add_parser(name, help=summary, description=summary, parents=parents)
        parser.set_defaults(handler=handler)
        return parser

    run = command("run", "train, judge, register and publish; with no events, on a simulated log", _run, here, training)
    run.add_argument("--labels", metavar="FILE", help="what to predict; by default churn, derived from the log")
    run.add_argument("--items", metavar="FILE", help="the items' attributes")
    run.add_argument("--users", metavar="FILE", help="the users' attributes")

    refresh = command("refresh", "serve new features and vectors from the champion, without training", _refresh, here)
    refresh.add_argument("--as-of", metavar="TIME", help="by default, just after the last plausible event")

    compile_ = command("compile", "write a pipeline as YAML for Kubeflow", _compile, cluster, training)
    compile_.add_argument("--out", required=True, metavar="FILE")
    what = compile_.add_mutually_exclusive_group()
    what.add_argument("--pipeline", choices=("training", "refresh"), default="training")
    what.add_argument("--component", metavar="NAME", help="one step alone, such as pretrain")
    compile_.add_argument("--kubernetes", action="store_true", help="as Pipeline and PipelineVersion resources")

    submit = command(
        "submit", "start one run on a cluster, and reconcile its schedules", _submit, cluster, printing, training
    )
    submit.add_argument("--host", metavar="URL", help="the Kubeflow Pipelines API; by default KF_PIPELINES_ENDPOINT")

    clean = command("clean", "remove old runs' logs and stages, and nothing that is registered or served", _clean)
    clean.add_argument("--keep", type=int, default=argparse.SUPPRESS, metavar="N", help="keep the newest N (default 3)")


def _run(arguments: argparse.Namespace) -> None:
    result = ugl.run(**as_keywords(arguments))
    print(result.model_dump_json(indent=2) if arguments.json else run_summary(result))


def _refresh(arguments: argparse.Namespace) -> None:
    result = ugl.refresh(**as_keywords(arguments))
    print(result.model_dump_json(indent=2) if arguments.json else result.sentence)


def _compile(arguments: argparse.Namespace) -> None:
    ugl.compile(**as_keywords(arguments))


def _submit(arguments: argparse.Namespace) -> None:
    result = ugl.submit(**as_keywords(arguments))
    if arguments.json:
        print(result.model_dump_json(indent=2))
        return
    print(
        f"{'Started' if result.started else 'Already submitted:'} {result.run_name} ({result.run_id}, {result.state})."
    )
    print(f"Schedules: {', '.join(result.schedules) or 'none'}.")


def _clean(arguments: argparse.Namespace) -> None:
    count, size = ugl.clean(**as_keywords(arguments))
    print(f"Removed {count} old runs, stages and reports, {size / 1e6:,.1f} MB.")
