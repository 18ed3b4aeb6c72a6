"""ugl's speed beside its peers, on the same inputs and the same CPU cores, as a Markdown table.

    python benchmarks/speed.py [--only tokens embed] [--sizes small] [--threads 1] [--churn FOLDER ...] [--gpu]

Inputs are simulated, but for the row `churn`: it runs on task folders, such as `ugl download` makes.
The size `tiny` only checks that the benchmark runs. It needs Linux, which can hold both sides to the same cores.
"""

import argparse
import os
import pkgutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from isolation import forget_services
from peer_runner import thread_limits

ROWS = {
    "tokens": "speed_commands:tokens",
    "pretraining": "speed_models:pretraining",
    "churn": "speed_models:churn",
    "embed": "speed_models:embed",
    "adfm": "speed_models:adfm",
    "help": "speed_commands:show_help",
    "lookup": "speed_commands:lookup",
    "dag": "speed_commands:dag",
    "commands": "speed_commands:other_commands",
    "growth": "speed_growth:growth",
}


def main() -> None:
    cores = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--sizes", nargs="+", choices=("tiny", "small", "large"), default=["small", "large"])
    parser.add_argument("--threads", type=int, choices=range(1, len(cores) + 1), default=len(cores), metavar="N")
    parser.add_argument("--churn", nargs="+", type=Path, default=[], metavar="FOLDER")
    parser.add_argument("--gpu", action="store_true", help="let ugl and the padded encoder use a CUDA device")
    arguments = parser.parse_args()

    # Libraries size their thread pools as they load, so the rows are imported only after this.
    os.sched_setaffinity(0, cores[: arguments.threads])
    os.environ.update(thread_limits(arguments.threads) | ({} if arguments.gpu else {"CUDA_VISIBLE_DEVICES": ""}))
    forget_services()
    from speed_inputs import Bench

    if "churn" in arguments.only and not arguments.churn:
        print("The row `churn` is left out: --churn names no task folder.", file=sys.stderr)
    print(f"Cores: {arguments.threads}\n\n| work | input | ugl | peer | result | target |\n|{'---|' * 6}")
    with TemporaryDirectory(prefix="ugl-speed-") as scratch:
        bench = Bench(Path(scratch), arguments.sizes, arguments.threads, arguments.churn)
        for name in arguments.only:
            for line in pkgutil.resolve_name(ROWS[name])(bench):
                print(f"| {' | '.join(line)} |", flush=True)


if __name__ == "__main__":
    main()
