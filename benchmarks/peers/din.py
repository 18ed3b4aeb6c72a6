"""DeepCTR-Torch's DIN on a user's latest events, with counts as its dense input."""

import sys
import time
from types import ModuleType

import numpy as np
from counts import all_counts, item_counts
from task import DAY, Figures, Task, report

# Importing DeepCTR-Torch would ask PyPI for its latest release, and that is all this module of it does.
sys.modules["deepctr_torch.utils"] = offline = ModuleType("deepctr_torch.utils")
vars(offline)["check_version"] = lambda _: None

from deepctr_torch.inputs import DenseFeat, SparseFeat, VarLenSparseFeat  # noqa: E402
from deepctr_torch.models import DIN  # noqa: E402

WIDTH = 16
MAX_EVENTS = 50
MAX_EPOCHS = 6
BATCH_SIZE = 512
NEVER = 350 * DAY  # the age of an event that has not happened


def _standardised(counts: np.ndarray, train: np.ndarray) -> np.ndarray:
    logs = np.log1p(np.nan_to_num(counts, nan=NEVER))
    return (logs - logs[train].mean(0)) / (logs[train].std(0) + 1e-6)


class Din:
    def __init__(self, task: Task, counts: np.ndarray, seed: int) -> None:
        def embedded(name: str, column: str) -> SparseFeat:
            size = max(task.events[column].max(), task.rows[column].max()) + 1
            return SparseFeat(name, size, WIDTH, embedding_name=column)

        first, stop = task.row_histories(MAX_EVENTS).T
        event = first[:, None] + np.arange(MAX_EVENTS)
        inputs = {
            "user": task.rows["user"].to_numpy(),
            "counts": _standardised(counts, task.within("train")),
            "events": stop - first,
        }
        features = [embedded("user", "user"), DenseFeat("counts", counts.shape[1])]
        attended = ["item", "category"] if task.has_category else ["item"]
        for column in attended:
            history = f"hist_{column}"  # DIN finds a column's history by this name
            inputs[column] = task.rows[column].to_numpy()
            inputs[history] = task.events[column].to_numpy().take(event, mode="clip") * (event < stop[:, None])
            features.append(embedded(column, column))
            features.append(VarLenSparseFeat(embedded(history, column), MAX_EVENTS, length_name="events"))
        self.task = task
        self.inputs = inputs
        self.model = DIN(features, attended, att_weight_normalization=True, seed=seed)
        self.model.compile("adam", "binary_crossentropy")
        self.rows_per_second = 0.0  # of the fastest epoch

    def _inputs_of(self, split: str) -> dict[str, np.ndarray]:
        return {name: values[self.task.within(split)] for name, values in self.inputs.items()}

    def train_an_epoch(self) -> None:
        inputs = self._inputs_of("train")
        labels = self.task.labels[self.task.within("train")]
        start = time.perf_counter()
        self.model.fit(inputs, labels, BATCH_SIZE, verbose=0)
        self.rows_per_second = max(self.rows_per_second, len(labels) / (time.perf_counter() - start))

    def auc(self, split: str) -> float:
        return self.task.auc(split, self.model.predict(self._inputs_of(split), 4096).ravel())

    def fit(self) -> float:
        """Trains until the validation AUC falls. Returns the test AUC of the epoch before."""
        best_valid = test = 0.0
        for _ in range(MAX_EPOCHS):
            self.train_an_epoch()
            if (valid := self.auc("valid")) < best_valid:
                break
            best_valid = valid
            test = self.auc("test")
        return test


def quality(task: Task, seed: int) -> Figures:
    if not task.has_item:
        return {}
    alone = Din(task, item_counts(task), seed).fit()
    model = Din(task, all_counts(task), seed)
    return {"DIN alone": alone, "DIN + counts": model.fit(), "rows_per_second": model.rows_per_second}


def speed(task: Task, seed: int) -> Figures:
    model = Din(task, all_counts(task), seed)
    for _ in range(2):
        model.train_an_epoch()
    return {"rows_per_second": model.rows_per_second}


if __name__ == "__main__":
    report(quality, speed)
