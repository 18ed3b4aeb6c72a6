"""How often the nearest users of a seed group go on to do what the group did.

A group is 20 of the users who had one of the commonest items or actions in the window before a date. The figure
is the share of its 100 look-alikes who have it in the window after.
The encoder sees only the log before the first of three such dates.
"""

from pathlib import Path
from statistics import fmean

import numpy as np
import pyarrow as pa
from experiments import Figures, main
from frozen import Trial, pretrained

from ugl.data.log import Rows
from ugl.features.bags import count_by_code
from ugl.features.counts import common_actions, user_counts
from ugl.features.timelines import own_events
from ugl.integrations.feast.look_alikes import nearest_users

BEHAVIOURS = 25
SEEDS = 20
TOP = 100


def standardised(columns: np.ndarray) -> np.ndarray:
    logs = np.arcsinh(np.nan_to_num(columns))
    return (logs - logs.mean(0)) / (logs.std(0) + 1e-9)


def look_alikes(task: Path, seed: int, scratch: Path) -> Figures:
    trial = Trial(task)
    log = trial.log
    window = trial.probes.window
    encoder = pretrained(task, trial.cutoff, seed, scratch)
    codes = log.item if len(log.items) > 1 else log.action
    rng = np.random.default_rng(seed)
    shares: dict[str, list[float]] = {
        "ugl": [],
        "standardised counts": [],
        "the same, with counts of each item or action": [],
        "anyone": [],
    }
    for date in trial.dates[::2].tolist():
        rows = log.everyone(date)
        first, now = log.spans(rows)
        start, end = (log.spans(Rows(rows.user, rows.ts + offset))[1] for offset in (-window, window))
        ever, before, after = (count_by_code(codes, *span) for span in ((first, now), (start, now), (now, end)))
        commonest = np.argsort(-before.count_nonzero(0), kind="stable")
        counts = np.column_stack([column for _, column in user_counts(log, own_events(log, rows), common_actions(log))])
        spaces = (
            encoder.encode(encoder.coded(log), rows),
            standardised(counts),
            standardised(np.hstack([counts, ever[:, commonest[: 4 * BEHAVIOURS]].toarray()])),
            rng.normal(size=(len(rows), 8)),
        )
        for code in commonest[:BEHAVIOURS]:
            if len(group := before[:, [code]].nonzero()[0]) < SEEDS:
                continue
            seeds = rng.choice(group, SEEDS, replace=False).astype(str).tolist()
            for found, vectors in zip(shares.values(), spaces, strict=True):
                embedding = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
                table = pa.table({"user_id": np.arange(len(rows)).astype(str), "embedding": embedding})
                near = nearest_users([table].__iter__, seeds, TOP)["user_id"].cast(pa.int64()).to_numpy()
                found.append(after[near][:, [code]].count_nonzero() / len(near))
    return {name: fmean(found) for name, found in shares.items()}


if __name__ == "__main__":
    main(__doc__, {"look-alikes": look_alikes}, "share")
