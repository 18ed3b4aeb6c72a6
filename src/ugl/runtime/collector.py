"""Python's garbage collector, in a process that runs one command or stage."""

import gc


def collect_less() -> None:
    """By default, the collector slows imports. It must still run at exit: DuckDB aborts if its objects were frozen."""
    gc.set_threshold(20_000)
