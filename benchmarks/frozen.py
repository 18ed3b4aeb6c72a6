"""Frozen vectors beside their peers, as another team would use them: fitted on some dates, and tested on later ones.

Each encoder sees the first nine fourteenths of a log, and no labels. The other five are the probes' windows.
"""

import shutil
from pathlib import Path
from statistics import fmean

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from experiments import Figures, main
from one_process import task_files
from peer_runner import run_peer

from ugl.config import Config
from ugl.data.log import EventLog
from ugl.data.stored import load_table
from ugl.data.tables import read_events
from ugl.encoding.user_encoder import UserEncoder
from ugl.evaluation.controls import counts_and_svd
from ugl.evaluation.probes import Probes, Targets, cross_fitted
from ugl.pipelines.in_process import run_in_process
from ugl.schema.tables import TIME
from ugl.schema.time import DAY, instant

PARTS = 14
FITTED_WINDOWS = 3
TESTED_WINDOWS = 2
MOST_USERS = 10_000
PENALTIES = (3, 30, 300, 3000)


class Trial:
    def __init__(self, task: Path) -> None:
        self.log = EventLog.of(read_events(task / "events.parquet"))
        self.items = load_table(task / "items.parquet")
        first_day, last_day = np.quantile(self.log.ts // DAY, [0.001, 0.999]).astype(int)
        window = max((last_day - first_day) // PARTS, 1) * DAY
        self.dates = last_day * DAY - window * np.arange(FITTED_WINDOWS + TESTED_WINDOWS, 0, -1)
        self.cutoff = int(self.dates[0])
        self.probes = Probes.at(self.log, self.items, self.dates, window, MOST_USERS)

    def auc(self, vectors: np.ndarray) -> float:
        """The mean over the families. The last of the fitted windows chooses the penalty."""
        window = self.dates.searchsorted(self.probes.rows.ts)
        is_fitted = window < FITTED_WINDOWS
        aucs = []
        for family in self.probes.families.values():
            targets = family.take(targets=family.take(is_fitted).has_enough & family.take(~is_fitted).has_enough)
            if targets.y.size:
                choosing = vectors[is_fitted], targets.take(is_fitted), window[is_fitted] == FITTED_WINDOWS - 1
                _, penalty = max((later_auc(*choosing, each), each) for each in PENALTIES)
                aucs.append(later_auc(vectors, targets, ~is_fitted, penalty))
        return fmean(aucs)


def later_auc(vectors: np.ndarray, targets: Targets, is_later: np.ndarray, penalty: float) -> float:
    return targets.take(is_later).auc(cross_fitted(vectors, targets, is_later.astype(int), penalty)[is_later])


def pretrained(task: Path, cutoff: int, seed: int, scratch: Path) -> UserEncoder:
    """The encoder that `ugl run` would register."""
    files = task_files(task) | {"events": scratch / "events.parquet"}
    del files["labels"]
    pq.write_table(pq.read_table(task / "events.parquet").filter(pc.field("ts") < instant(cutoff)), files["events"])
    outputs = run_in_process(scratch, Config(seed=seed), files, only=("ingest", "pretrain", "probe", "choose"))
    return UserEncoder.load(outputs / "choose/encoders/encoder")


def ugl_vectors(task: Path, seed: int, scratch: Path) -> Figures:
    trial = Trial(task)
    encoder = pretrained(task, trial.cutoff, seed, scratch)
    encoders = {"ugl": encoder, "ugl, untrained": encoder.untrained()}
    return {name: trial.auc(each.encode(each.coded(trial.log), trial.probes.rows)) for name, each in encoders.items()}


def peers(task: Path, seed: int, scratch: Path) -> Figures:
    trial = Trial(task)
    rows = trial.probes.rows
    for table, file in task_files(task).items():
        shutil.copyfile(file, scratch / f"{table}.parquet")
    asked = {"user_id": trial.log.users.take(rows.user), "ts": pa.array(rows.ts, TIME)}
    stand_ins = {"label": pa.repeat(0, len(rows)), "split": pa.repeat("test", len(rows))}
    pq.write_table(pa.table(asked | stand_ins), scratch / "labels.parquet")
    run_peer("coles", scratch, seed, measure="vectors")
    hand_made = counts_and_svd(trial.log, trial.items, trial.cutoff, rows, trial.probes.window)
    return {"counts + SVD": trial.auc(hand_made), "CoLES": trial.auc(np.load(scratch / "vectors.npy"))}


if __name__ == "__main__":
    main(__doc__, {"ugl": ugl_vectors, "peers": peers})
