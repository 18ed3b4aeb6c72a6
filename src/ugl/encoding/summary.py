"""The history summary: an encoder that sees all of a user's events, through counts and tastes."""

import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors import numpy as stored_arrays
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from ugl.config.modelling import SummaryConfig
from ugl.data.log import Rows
from ugl.encoding.tastes import TasteBasis, Usage
from ugl.encoding.vocabulary import CodedLog
from ugl.features.bags import count_by_code, decayed_items, decayed_rows
from ugl.features.content import unit_rows
from ugl.features.counts import Columns, horizon_counts, target_counts, user_counts
from ugl.features.properties import property_counts
from ugl.features.sparse_rows import SparseRows, product
from ugl.features.timelines import Timelines, own_events
from ugl.models.devices import best_device, in_batches, ready, to_device
from ugl.models.forecaster import Forecaster
from ugl.models.summary import SummaryInput, SummaryNetwork

INPUTS = "summary-inputs.safetensors"
WEIGHTS = "summary.safetensors"
HORIZONS_A_LOG = 7
TASTE_HALF_LIVES = (1, 6)  # in horizons
TASTE_ROWS_AT_ONCE = 4096
ROWS_AT_ONCE = 65_536
MAX_HIDDEN_SHARE = 0.6


@dataclass(frozen=True)
class Summariser:
    """The fixed part: it turns histories into the network's input."""

    horizon: int
    """The log's own unit of time, in which memories and forecasts are measured."""
    bases: list[TasteBasis]
    """One for each of `CodedLog.item_fields`."""

    @classmethod
    def fit(cls, past: CodedLog, cutoff: int) -> tuple[Self, list[Usage]]:
        log = past.log
        horizon = max((cutoff - int(np.quantile(log.ts, 0.01))) // HORIZONS_A_LOG, 1)
        everyone = log.everyone(cutoff)
        had = decayed_items(log, everyone, TASTE_HALF_LIVES[-1] * horizon)
        first, end = log.spans(everyone)
        _, since = log.spans(Rows(everyone.user, everyone.ts - 2 * horizon))
        earlier, lately = (count_by_code(log.item, *span, len(log.items)) for span in ((first, since), (since, end)))
        usage = [Usage.of(earlier @ field, lately @ field) for field in past.item_fields]
        bases = [TasteBasis.fit(had @ field, each) for field, each in zip(past.item_fields, usage, strict=True)]
        return cls(horizon, bases), usage

    def __call__(
        self, coded: CodedLog, rows: Rows, rng: np.random.Generator | None = None, known: np.ndarray | None = None
    ) -> SummaryInput:
        """`rng` is given in training, and hides some of each row's items. The `own_counts` may be `known` already."""
        events = own_events(coded.log, Rows(rows.user, rows.ts))
        own = _matrix(own_counts(coded, events)) if known is None else known
        counts = np.hstack([own, _matrix(horizon_counts(coded.log, events, coded.counted_actions, self.horizon))])
        parts = range(0, len(rows), TASTE_ROWS_AT_ONCE)
        tastes = np.vstack([self._tastes(coded, rows[first : first + TASTE_ROWS_AT_ONCE], rng) for first in parts])
        return SummaryInput(torch.from_numpy(counts), torch.from_numpy(tastes))

    def _tastes(self, coded: CodedLog, rows: Rows, rng: np.random.Generator | None) -> np.ndarray:
        memories = [decayed_rows(coded.log, rows, half_life * self.horizon) for half_life in TASTE_HALF_LIVES]
        columns = []
        for basis, field in zip(self.bases, coded.field_rows, strict=True):
            counts = [product(memory, field) for memory in memories]
            columns += [basis.project(_partly_hidden(each, rng) if rng else each) for each in counts]
            columns.append(basis.on_hits(counts[-1]))
        return np.hstack(columns, dtype=np.float32)

    def item_inputs(self, coded: CodedLog, items: np.ndarray) -> np.ndarray:
        """Each item as the history of one who has had it alone, so that a new item is known by its other fields."""
        alone = SparseRows.one_hot(items, len(coded.log.items))
        fields = zip(self.bases, coded.field_rows, strict=True)
        return np.hstack([unit_rows(basis.project(product(alone, field))) for basis, field in fields])

    def save(self, path: Path) -> None:
        arrays = {
            f"{place}/{name}": np.ascontiguousarray(array)
            for place, basis in enumerate(self.bases)
            for name, array in vars(basis).items()
        }
        stored_arrays.save_file(arrays | {"horizon": np.array([self.horizon])}, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = stored_arrays.load_file(path)
        places = range(sum(name.endswith("/idf") for name in arrays))
        bases = [TasteBasis(*(arrays[f"{place}/{field.name}"] for field in fields(TasteBasis))) for place in places]
        return cls(int(arrays["horizon"][0]), bases)


def own_counts(coded: CodedLog, events: Timelines) -> Columns:
    """Those that a scorer's features have too."""
    yield from user_counts(coded.log, events, coded.counted_actions)
    yield from property_counts(coded.log, events, coded.vocabulary.properties)


def _pair_columns(coded: CodedLog, rows: Rows) -> Columns:
    return target_counts(coded.log, rows, {"item": np.arange(len(coded.log.items))}, coded.counted_actions)


def pair_counts(coded: CodedLog, rows: Rows) -> np.ndarray:
    """[rows, counts]: the user's past with the row's item."""
    return _matrix(_pair_columns(coded, rows))


def count_names(coded: CodedLog) -> tuple[list[str], list[str]]:
    """Of the `own_counts` and the `pair_counts`, as a scorer's features are named."""
    nothing = coded.on(coded.log.where(np.zeros(0, bool)))
    rows = Rows(*np.zeros((3, 0), np.int64))
    own = own_counts(nothing, own_events(nothing.log, Rows(rows.user, rows.ts)))
    return [f"user/{name}" for name, _ in own], [f"own/{name}" for name, _ in _pair_columns(nothing, rows)]


def _matrix(columns: Columns) -> np.ndarray:
    return np.array([column for _, column in columns], np.float32).T


def _partly_hidden(counts: SparseRows, rng: np.random.Generator) -> SparseRows:
    """So that the network learns what goes with what, and not who is who."""
    share = MAX_HIDDEN_SHARE * rng.random(len(counts.offsets) - 1)
    is_kept = rng.random(len(counts.values)) >= share.repeat(np.diff(counts.offsets))
    return counts._replace(values=counts.values * is_kept)


@dataclass(frozen=True)
class Summary:
    summariser: Summariser
    network: SummaryNetwork
    forecaster: Forecaster

    def encode(self, coded: CodedLog, rows: Rows, known: np.ndarray | None = None) -> np.ndarray:
        """The rows' `own_counts` may be `known` already."""
        parts = (slice(first, first + ROWS_AT_ONCE) for first in range(0, len(rows), ROWS_AT_ONCE))
        inputs = (self.summariser(coded, rows[part], known=None if known is None else known[part]) for part in parts)
        return np.vstack(list(map(self._vectors, inputs)))

    def _vectors(self, raw: SummaryInput) -> np.ndarray:
        device = best_device()
        network = ready(self.network)

        def users(part: slice) -> Tensor:
            return network(network.scales(SummaryInput(*(to_device(each[part].numpy(), device) for each in raw))))

        return in_batches(users, len(raw.counts), TASTE_ROWS_AT_ONCE)

    def contributions(self, coded: CodedLog, rows: Rows, slopes: np.ndarray) -> Columns:
        """What each count adds to a score with these `slopes` along the vector, under a feature's name."""
        device = best_device()
        network = ready(self.network)
        scaled = network.scales(SummaryInput(*(each.to(device) for each in self.summariser(coded, rows))))
        counts = scaled.counts.requires_grad_()
        (found,) = torch.autograd.grad(network(scaled), counts, to_device(np.ascontiguousarray(slopes), device))
        # A scorer has no counts by the log's own horizon, but has their like.
        by_horizon = horizon_counts(
            coded.log, own_events(coded.log, Rows(rows.user, rows.ts)[:1]), coded.counted_actions, 1
        )
        alike = (
            re.sub(r"_[\d.]+$", "_7d", re.sub(r"/decayed_\d$", "/count", f"user/{name}")) for name, _ in by_horizon
        )
        names = [*count_names(coded)[0], *alike]
        return zip(names, (found * counts.detach()).cpu().numpy().T, strict=True)

    def forecasts(
        self, coded: CodedLog, rows: Rows, vectors: np.ndarray, known: np.ndarray | None = None
    ) -> np.ndarray:
        """Logits that the user comes back within each window and, with an item, its match and that they repeat it.

        The rows' `pair_counts` may be `known` already.
        """
        device = best_device()
        forecaster = ready(self.forecaster)

        def of_part(part: slice) -> Tensor:
            users = to_device(vectors[part], device)
            asked = rows[part]
            if asked.item is None:
                return forecaster.comes_back(users)
            items = to_device(self.summariser.item_inputs(coded, asked.item), device)
            pairs = pair_counts(coded, asked) if known is None else known[part]
            counts = forecaster.pair_scales.standard(to_device(pairs, device))
            of_item = forecaster.match(users, items[:, None]), forecaster.repeats(users, counts)
            return torch.cat([forecaster.comes_back(users), *of_item], 1)

        return in_batches(of_part, len(rows), ROWS_AT_ONCE)

    def untrained(self, config: SummaryConfig) -> Self:
        """With the same inputs and scales, so that only the training is missing."""
        blank = self._blank(self.summariser, self._weights.state_dict(), config)
        blank.network.scales.load_state_dict(self.network.scales.state_dict())
        return blank

    @property
    def _weights(self) -> nn.Module:
        return nn.ModuleDict({"network": self.network, "forecaster": self.forecaster})

    @classmethod
    def _blank(cls, summariser: Summariser, like: dict[str, Tensor], config: SummaryConfig) -> Self:
        counts, tastes = (like[f"network.{layer}.weight"].shape[1] for layer in ("counts", "tastes"))
        items, pairs = (len(like[f"forecaster.{name}"]) for name in ("wanted.0.weight", "pair_scales.unit"))
        forecaster = Forecaster(config.width, items, pairs)
        return cls(summariser, SummaryNetwork(counts, tastes, config), forecaster)

    def save(self, folder: Path) -> None:
        self.summariser.save(folder / INPUTS)
        save_file(self._weights.state_dict(), folder / WEIGHTS)

    @classmethod
    def load(cls, folder: Path, config: SummaryConfig) -> Self:
        weights = load_file(folder / WEIGHTS)
        summary = cls._blank(Summariser.load(folder / INPUTS), weights, config)
        summary._weights.load_state_dict(weights)
        return summary
