"""A task's feature matrix: built once, and read by every stage that fits a member."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from ugl.config import Config
from ugl.data.attribute_history import is_dated
from ugl.data.dataset import Dataset
from ugl.data.log import EventLog, Rows, times
from ugl.data.sampling import in_sample
from ugl.data.shards.shard import compact
from ugl.data.stored import save_table
from ugl.data.tasks.negatives import RECENT_CLICKS
from ugl.data.tasks.splits import TEST, TRAIN, VALID, split_codes
from ugl.features.examples import Examples
from ugl.features.extras import find_extras, joined
from ugl.features.hindsight import filled_in_afterwards, totals_of_labels
from ugl.features.matrix import Features, FeatureSpec
from ugl.features.population import LoggedPopulation
from ugl.features.property_choice import find_properties
from ugl.schema.results import Record
from ugl.schema.tables import TIME
from ugl.schema.time import micros
from ugl.scoring.pretext import closest_outcome, pretext_rows
from ugl.scoring.staleness import save_stale_popularity
from ugl.scoring.state import ACTIVITY, CLICKS, FIRST_SEEN, ITEM_HISTORY, STATE, USERS, first_seen
from ugl.scoring.targets import target_of

MIN_FORECAST_ROWS = 200


class Notes(Record):
    file_name = "notes.json"

    notes: list[str]


@dataclass(frozen=True)
class Supervised:
    """Examples and their labels. A model is fitted on `first` to make its choices, and then again on `final`."""

    examples: Examples
    y: np.ndarray
    first: np.ndarray
    final: np.ndarray


class TrainingSet:
    """Features are point-in-time, so one matrix serves the fit before the validation rows and the refit."""

    def __init__(self, data: Dataset, folder: Path) -> None:
        self.data = data
        self.folder = folder
        self.target = target_of(data.task.definition)
        split = split_codes(data.labels)
        self.train, self.valid, self.test = (np.flatnonzero(split == part) for part in (TRAIN, VALID, TEST))
        self.before_test = np.flatnonzero(split != TEST)
        # Fitting never needs a test label, so it never gets one.
        self.y = np.where(split == TEST, 0, data.labels["label"].to_numpy())

    @property
    def bundle_files(self) -> Path:
        """What a scorer needs to compute the same features again."""
        return self.folder / "bundle"

    @property
    def state_files(self) -> Path:
        return self.folder / STATE

    @property
    def spec(self) -> FeatureSpec:
        return FeatureSpec.read(self.bundle_files)

    @property
    def notes(self) -> list[str]:
        return Notes.read(self.folder).notes

    @cached_property
    def log(self) -> EventLog:
        return self.data.index(self.data.labels)

    @cached_property
    def labelled(self) -> Supervised:
        return Supervised(Examples.load(self.folder / "labelled"), self.y, self.train, self.before_test)

    @property
    def forecast(self) -> Supervised | None:
        """Rows that the log labels itself, if one of its outcomes is like the labels."""
        if not (self.folder / "forecast").exists():
            return None
        with np.load(self.folder / "forecast.npz") as stored:
            y = stored["y"]
            return Supervised(Examples.load(self.folder / "forecast"), y, stored["first"], np.arange(len(y)))

    def build(self, config: Config) -> None:
        data = self.data
        cutoff = micros(data.task.test_start)
        population = data.population(self.log)
        train_tables = joined(data.labels.take(self.train), data.item_attributes, data.users)
        y = self.y[self.train]
        extras, giveaways = find_extras(train_tables, y > np.median(y) if data.task.definition.is_amount else y)
        past = population.before(cutoff)
        properties, notes = find_properties(past, config.input.properties)
        rows = self.log.rows(data.labels)
        known_users = self.train[in_sample(self.log.users, data.manifest.population_share)[rows.user[self.train]]]
        hindsight = filled_in_afterwards(past, rows[known_users], extras, data.item_attributes, data.users)
        known = joined(data.labels.take(self.before_test), data.item_attributes, data.users)
        totals = totals_of_labels(extras, known, np.cbrt(self.y[self.before_test].astype(float)))
        hindsight += [extra for extra in totals if extra not in hindsight]
        extras = [extra for extra in extras if extra not in hindsight]
        spec = FeatureSpec.fit(past, cutoff, data.items, extras, data.manifest.population_share, properties)
        del past
        logged = (
            LoggedPopulation(population, cutoff, spec.actions, data.items) if data.task.definition.has_item else None
        )
        features = Features(spec, self.log, data.items, logged)
        features(rows, joined(data.labels, data.item_attributes, data.users)).save(self.folder / "labelled")

        notes += [
            f"The column {extra.name!r} of the {extra.table} gives the label away, so it is not used. "
            "Was it recorded after the outcome?"
            for extra in giveaways
        ]
        notes += [
            f"The column {extra.name!r} of the {extra.table} follows later events or labels more closely than "
            f"earlier ones explain, so it is not used. If it was known in time, "
            f"give the {extra.table} a `ts` that says from when."
            for extra in hindsight
        ]
        if "forecast" in config.scorer.members:
            notes.append(self._build_forecast(features, rows, config))
        Notes(notes=notes).write(self.folder)
        spec.write(self.bundle_files)
        self._save_state(spec)
        if logged:
            logged.state().save(self.bundle_files)
            save_table(compact(logged.since_cutoff), self.state_files / ACTIVITY)
            save_stale_popularity(features, rows, self.valid, self.folder)

    def _save_state(self, spec: FeatureSpec) -> None:
        data = self.data
        folder = self.state_files
        folder.mkdir(exist_ok=True)
        save_table(first_seen(data.log), folder / FIRST_SEEN)
        save_table(data.item_history, folder / ITEM_HISTORY)
        # Only what the scorer reads: the table may also have names and addresses.
        if data.users and (used := [extra.name for extra in spec.extras if extra.table == "users"]):
            keys = ["user_id", "ts"] if is_dated(data.users) else ["user_id"]
            save_table(data.users.select([*keys, *used]), folder / USERS)
        if clicks := data.clicks:
            before_cutoff = times(clicks["ts"]).searchsorted(spec.cutoff)
            save_table(clicks[max(before_cutoff - RECENT_CLICKS, 0) :], folder / CLICKS)

    def _build_forecast(self, features: Features, labelled: Rows, config: Config) -> str:
        """Returns a sentence on what was found."""
        data = self.data
        valid_start = micros(data.task.valid_start)
        cutoff = features.spec.cutoff
        users = in_sample(self.log.users, data.manifest.population_share)
        users[labelled.user[self.before_test]] = True
        log = self.log.of_users(users).before(cutoff)
        amounts = None
        if data.task.definition.is_amount:
            if labelled.item is not None:
                return "Amounts for items have no forecast member."
            numbers = [each for each in features.spec.properties if each.values is None]
            amounts = {"the count": np.ones(len(log))} | {
                f"the sum of {each.name}": np.nan_to_num(each.read(log)) for each in numbers
            }
        if not (outcome := closest_outcome(log, labelled[self.train], self.y[self.train], valid_start, amounts)):
            return "No outcome that the forecast tries agrees with the labels, so there is no forecast member."
        rng = np.random.default_rng(config.seed)
        like = labelled[self.before_test]
        rows, y = pretext_rows(log, like, self.y[self.before_test], outcome, cutoff, config.trees.forecast_rows, rng)
        first = np.flatnonzero(rows.ts + outcome.window <= valid_start)
        if len(first) < MIN_FORECAST_ROWS or not np.ptp(y[first]):
            return "The log before the validation rows is too short or too quiet for a forecast member."

        # These rows have no context, so the forest never splits on it.
        table = {field.name: pa.nulls(len(y), field.type) for field in data.labels.schema}
        table["user_id"] = log.users.take(rows.user)
        table["ts"] = pa.array(rows.ts, TIME)
        if rows.item is not None:
            table["item_id"] = log.items.take(rows.item)
        features(rows, joined(pa.table(table), data.item_attributes, data.users)).save(self.folder / "forecast")
        np.savez(self.folder / "forecast.npz", y=y, first=first)
        return (
            f'The labels agree best with "{outcome.describe(log)}" (correlation {outcome.agreement:.2f}). '
            f"The forecast member learned that from {len(y):,} rows that the log labels itself."
        )
