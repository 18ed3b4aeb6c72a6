"""What one round of fitting may see."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.data.log import EventLog
from ugl.data.sampling import in_sample
from ugl.data.tasks.splits import TEST, TRAIN, VALID, split_codes
from ugl.evaluation.metrics import auc
from ugl.features.extras import Extra, find_extras, joined
from ugl.features.matrix import Examples, Features, FeatureSpec
from ugl.features.population import LoggedPopulation
from ugl.schema.results import ModelResult
from ugl.schema.time import micros

SCORES = "scores.parquet"


def auc_or_chance(y: np.ndarray, scores: np.ndarray) -> float:
    return 0.5 if (value := auc(y, scores)) is None else value


def probability(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.astype(np.float64).clip(-30, 30)))


def stored_logits(folder: Path) -> np.ndarray:
    scores = pq.ParquetFile(folder / SCORES).read()["score"].to_numpy()
    return np.log(scores / (1 - scores))


class Fold:
    """Choices are made on models fitted before the validation rows; the `final` ones stop before the test rows."""

    def __init__(self, data: Dataset, config: Config, checkpoints: Path | None = None, final: bool = False) -> None:
        self.data = data
        self.config = config
        self.final = final
        self.checkpoints = checkpoints and checkpoints / ("final" if final else "choice")
        self.cutoff = micros(data.manifest.test_start if final else data.manifest.valid_start)
        self.split = split_codes(data.labels)
        self.fitted = self.split <= (VALID if final else TRAIN)
        self.valid = self.split == VALID
        # Fitting never needs a test label, so it never gets one.
        self.y = np.where(self.split == TEST, 0, data.labels["label"].to_numpy())

    @cached_property
    def log(self) -> EventLog:
        log = EventLog.of(self.data.read_events(), self.data.labels)
        pa.default_memory_pool().release_unused()
        return log

    @cached_property
    def population(self) -> EventLog:
        """Everyone or, in a large log, users chosen by ID alone: having a later label is a fact about the future."""
        return self.log.of_users(in_sample(self.log.users, self.data.manifest.population_share))

    @cached_property
    def past(self) -> EventLog:
        return self.population.before(self.cutoff)

    @property
    def known(self) -> EventLog:
        """The past, with that of every user whose labels are fitted on."""
        if (share := self.data.manifest.population_share) == 1:
            return self.past
        users = in_sample(self.log.users, share)
        users[self.examples.rows.user[self.fitted]] = True
        return self.log.of_users(users).before(self.cutoff)

    @cached_property
    def _extras(self) -> tuple[list[Extra], list[Extra]]:
        train = self.split == TRAIN
        return find_extras(joined(self.data.labels.filter(train), self.data.items, self.data.users), self.y[train])

    @property
    def notes(self) -> list[str]:
        return [
            f"The column {extra.name!r} of the {extra.table} gives the label away, so it is not used. "
            "Was it recorded after the outcome?"
            for extra in self._extras[1]
        ]

    @cached_property
    def spec(self) -> FeatureSpec:
        return FeatureSpec.fit(
            self.past, self.cutoff, self.data.items, self._extras[0], self.data.manifest.population_share
        )

    @cached_property
    def features(self) -> Features:
        items = self.data.items
        has_item = self.data.manifest.task.has_item
        population = LoggedPopulation(self.population, self.cutoff, self.spec.actions, items) if has_item else None
        return Features(self.spec, self.log, items, population)

    @cached_property
    def examples(self) -> Examples:
        """All stages that make choices need the same ones, so the first leaves them for any that share its disk."""
        labels = self.data.labels
        cache = self.data.cache_folder
        if not self.final and cache.exists():
            return Examples.load(cache, self.log.rows(labels))
        examples = self.features(self.log.rows(labels), joined(labels, self.data.items, self.data.users))
        pa.default_memory_pool().release_unused()
        if not self.final:
            with suppress(OSError), TemporaryDirectory(dir=cache.parent) as draft:
                examples.save(Path(draft))
                Path(draft).rename(cache)
        return examples

    @property
    def later(self) -> np.ndarray | slice:
        """The rows that are not fitted on. Usually they are the last, and a slice copies nothing."""
        first = np.count_nonzero(self.fitted)
        return slice(first, None) if self.fitted[:first].all() else ~self.fitted

    def held_out(self, values: np.ndarray) -> np.ndarray:
        """Values of the rows that are not fitted on, in their places among all rows."""
        spread = np.full(len(self.y), np.nan)
        spread[~self.fitted] = values
        return spread

    def report(self, out: Path, result: ModelResult, logits: np.ndarray, **more: np.ndarray) -> None:
        """Write a model's result and scores. The logits are aligned with the labels."""
        result.model_copy(update={"valid_auc": auc_or_chance(self.y[self.valid], logits[self.valid])}).write(out)
        columns = {name: probability(values) for name, values in {"score": logits, **more}.items()}
        pq.write_table(pa.table(columns), out / SCORES)
