"""Python's garbage collector, in a process that runs one command or stage."""

import atexit
import gc


def collect_less() -> None:
    """By default, the collector adds a third to the time that such a process spends on importing and exiting."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
