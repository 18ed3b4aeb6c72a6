"""The speed benchmark's row that runs the whole DAG on ever larger logs."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from speed_commands import UGL
from speed_inputs import Bench, Line
from stopwatch import cost_of

from ugl.data.examples.simulate import simulate

BLOCK_USERS = 100_000
FILES = 12
NEXT_DAY = "--as-of=2026-05-02"  # or nothing would have changed, and Feast would not be loaded again


def write_log(folder: Path, users: int) -> int:
    """A log in files by time, as exports are, with all users in each; and its ad clicks. Returns its events."""
    (folder / "events").mkdir(parents=True)
    writers: dict[str, pq.ParquetWriter] = {}
    with ExitStack() as stack:

        def append(name: str, table: pa.Table, block: int) -> None:
            if name not in writers:
                writers[name] = stack.enter_context(pq.ParquetWriter(folder / f"{name}.parquet", table.schema))
            writers[name].write_table(
                table.set_column(0, "user_id", pc.binary_join_element_wise(table[0], str(block), "-"))
            )

        for block, first in enumerate(range(0, users, BLOCK_USERS)):
            made = simulate(min(BLOCK_USERS, users - first), seed=block)
            append("labels", made.labels, block)
            for part, rows in enumerate(np.array_split(np.arange(len(made.events)), FILES)):
                append(f"events/{part:02}", made.events.slice(rows[0], len(rows)), block)
    pq.write_table(made.items, folder / "items.parquet")
    return sum(pq.read_metadata(file).num_rows for file in (folder / "events").iterdir())


def growth(bench: Bench) -> Iterator[Line]:
    for sizes in bench.each(tiny=[400], small=[20_000], large=[200_000, 2_150_000]):
        for users in sizes:
            task = bench.scratch / f"growth-{users}"
            events = write_log(task, users)
            log = f"--events={task / 'events'}"
            tables = [f"--{table}={task / table}.parquet" for table in ("labels", "items")]
            commands = {"run": [*tables, f"--config={'smoke' if users < 1000 else 'default'}"], "refresh": [NEXT_DAY]}
            for command, options in commands.items():
                cost = cost_of(UGL, command, log, *options, home=task / "home")
                pace = f"{1e6 * cost.seconds / events:.1f} s a million events"
                yield Line(f"`ugl {command}`", f"{events:,} events", str(cost), "", pace, "linear, in 6 GB")
