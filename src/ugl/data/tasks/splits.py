"""Train, valid and test rows by one global clock."""

from datetime import timedelta
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.log import positions
from ugl.data.sampling import in_sampling_order
from ugl.data.tasks.clock import in_days
from ugl.schema.errors import InputError
from ugl.schema.tables import SPLITS
from ugl.schema.time import DAY, EPOCH

TRAIN, VALID, TEST, IN_GAP = range(4)
HELD_SHARE = 0.2
# With the labels' window unknown, the gap is the longest of these that still leaves enough to train on.
ASSUMED_WINDOWS = {"user": (14, 7, 3, 1), "item": (1, 1 / 24)}
ENOUGH_TO_TRAIN = {"user": 0.3, "item": 0.5}
BY_CLOCK = "Remove the split column, and ugl splits by one clock."


def split_labels(labels: pa.Table, window_days: float | None) -> tuple[pa.Table, list[str]]:
    """Labels with a `split` column that does not leak, and sentences on how it was made."""
    ts = np.asarray(labels["ts"].cast(pa.int64()))
    notes = []
    if "split" in labels.column_names:
        split = np.array(pc.index_in(labels["split"], pa.array(SPLITS)))
        _check_given(labels, ts, split, window_days or 0)
        if (split == VALID).any():
            return labels, []
        labels = labels.drop_columns("split")
        wanted = [VALID]
        notes.append("The labels have no valid rows, so the latest train rows are used for validation.")
    else:
        split = np.full(len(labels), TRAIN)
        wanted = [TEST, VALID]
    gap = window_days or _assumed_window(ts, split, wanted, "item" if "item_id" in labels.column_names else "user")
    for held in wanted:
        if (by_clock := _cut_by_clock(ts, split, held, gap)) is not None:
            split = by_clock
            notes.append(f"The {SPLITS[held]} rows start at {_moment(ts[split == held].min())}.")
        else:
            split = _cut_by_user(labels["user_id"], ts, split, held, gap)
            notes.append(
                f"The labels have too few different times to cut by the clock, so the {SPLITS[held]} rows are a fifth "
                "of the users at the latest time. They measure other users, not a later period."
            )
    if window_days is None and len(np.unique(ts)) > 1:
        notes.append(f"The labels' outcome window was taken as {in_days(gap)}; set task.horizon_days if it is longer.")
    if dropped := (split == IN_GAP).sum():
        notes.append(f"{dropped:,} label rows are left out, because they would overlap a later split.")
    kept = split != IN_GAP
    return labels.filter(kept).append_column("split", pa.array(SPLITS).take(split[kept])), notes


def _cut_by_clock(ts: np.ndarray, split: np.ndarray, held: int, gap_days: float) -> np.ndarray | None:
    """Hold out about the last fifth of the train rows, and drop those whose window reaches them."""
    train = split == TRAIN
    gap = max(round(gap_days * DAY), 1)
    times, counts = np.unique(ts[train], return_counts=True)
    later_share = counts[::-1].cumsum()[::-1] / train.sum()
    # A few stragglers after one big snapshot make no period of their own, and neither do a few before it.
    possible = (times - gap >= times[0]) & (later_share >= HELD_SHARE / 10) & (later_share <= 1 - HELD_SHARE)
    if not possible.any():
        return None
    start = times[possible][np.abs(later_share[possible] - HELD_SHARE).argmin()]
    return np.select([train & (ts >= start), train & (ts + gap > start)], [held, IN_GAP], split)


def _cut_by_user(users: pa.ChunkedArray, ts: np.ndarray, split: np.ndarray, held: int, gap_days: float) -> np.ndarray:
    train = split == TRAIN
    times, counts = np.unique(ts[train], return_counts=True)
    if counts.max() < HELD_SHARE * train.sum():
        raise InputError(
            f"The labels span {(ts.max() - ts.min()) / DAY:.1f} days, too few for three splits with a gap of "
            f"{in_days(gap_days)} between them. Give labels over a longer period, or check task.horizon_days."
        )
    start = times[counts >= HELD_SHARE * train.sum()][-1]
    names = pa.table({"user_id": users.filter(train & (ts == start)).unique()})
    if len(names) < 2:
        raise InputError("The labels have too few users and times to make train, valid and test rows.")
    held_users = in_sampling_order(names, ["user_id"])["user_id"][: max(round(HELD_SHARE * len(names)), 1)]
    chosen = np.asarray(pc.is_in(users, held_users.combine_chunks()))
    return np.select([train & chosen & (ts == start), train & (chosen | (ts > start))], [held, IN_GAP], split)


def _assumed_window(ts: np.ndarray, split: np.ndarray, wanted: list[int], level: str) -> float:
    for gap in ASSUMED_WINDOWS[level]:
        trial: np.ndarray | None = split
        for held in wanted:
            trial = None if trial is None else _cut_by_clock(ts, trial, held, gap)
        if trial is not None and (trial == TRAIN).mean() >= ENOUGH_TO_TRAIN[level]:
            return gap
    return 0


def _check_given(labels: pa.Table, ts: np.ndarray, split: np.ndarray, window_days: float) -> None:
    present = np.unique(split).tolist()
    for needed in (TRAIN, TEST):
        if needed not in present:
            raise InputError(f"The labels' split column has no {SPLITS[needed]} rows. Add some. Or: {BY_CLOCK}")
    for earlier, later in pairwise(present):
        last = ts[split == earlier].max()
        first = ts[split == later].min()
        if last > first:
            late = (split == earlier) & (ts > first)
            raise InputError(
                f"The labels' split leaks: {late.sum():,} {SPLITS[earlier]} rows come after the first {SPLITS[later]} "
                f"row at {_moment(first)}, such as user {labels['user_id'][late.argmax()].as_py()!r} at "
                f"{_moment(ts[late.argmax()])}. A random or per-user split lets a model learn from the future. "
                + BY_CLOCK
            )
        if last < first < last + round(window_days * DAY):
            raise InputError(
                f"The labels' split leaks: the {window_days:g}-day window of the {SPLITS[earlier]} rows at "
                f"{_moment(last)} ends after the {SPLITS[later]} rows start, at {_moment(first)}. {BY_CLOCK}"
            )
    keys = [name for name in ("user_id", "item_id", "ts") if name in labels.column_names]
    groups = labels.select([*keys, "split"]).group_by(keys).aggregate([("split", "count_distinct")])
    # A cut through the middle of a day leaves a few such rows where times are dates.
    if (shared := len(groups.filter(pc.field("split_count_distinct") > 1))) > len(groups) / 20:
        raise InputError(f"The labels' split leaks: {shared:,} rows ({', '.join(keys)}) are in two splits. {BY_CLOCK}")


def _moment(micros: int) -> str:
    return f"{EPOCH + timedelta(microseconds=int(micros)):%Y-%m-%d %H:%M:%S} UTC"


def split_codes(labels: pa.Table) -> np.ndarray:
    return positions(labels["split"], pa.array(SPLITS))
