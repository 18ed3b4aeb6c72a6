"""The encoder as others use it: raw events in, user vectors out."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from ugl.data.log import EventLog, Rows, positions
from ugl.data.resolution import known_as_of, log_end
from ugl.data.shards.sharded_log import Events
from ugl.data.span import default_as_of
from ugl.data.stored import load_table, save_table
from ugl.encoding.batch import TokenBatch
from ugl.encoding.bundle import BundleInfo
from ugl.encoding.summary import WEIGHTS, Summary
from ugl.encoding.vocabulary import CodedLog, Vocabulary
from ugl.models.devices import best_device, in_batches, ready
from ugl.models.encoder import Encoder
from ugl.schema.evaluation import SCRATCH
from ugl.schema.time import micros

HISTORIES_AT_ONCE = 256


@dataclass(frozen=True)
class UserEncoder:
    info: BundleInfo
    vocabulary: Vocabulary
    network: Encoder
    items: pa.Table | None
    summary: Summary | None = None
    """Where there is one, the vectors are its own. The Transformer is then only a start for fine-tuning."""

    @property
    def width(self) -> int:
        return (self.summary or self).network.width

    def coded(self, log: EventLog) -> CodedLog:
        return CodedLog(log, self.vocabulary, self.items, self.info.config)

    def embed_log(self, events: Events, as_of: datetime | None = None) -> pa.Table:
        """With times read as in training. By default, as of the log's end."""
        resolution = self.info.resolution
        as_of = as_of or log_end(default_as_of(events), resolution)
        return pa.concat_tables(known_as_of(events, resolution, as_of).map(partial(self.embed, as_of=as_of)))

    def embed(self, events: pa.Table, as_of: datetime) -> pa.Table:
        """A vector for each user with an event before `as_of`, in the order of their IDs."""
        log = EventLog.of(events)
        rows = log.everyone(micros(as_of))
        return pa.table({"user_id": log.users.take(rows.user), "embedding": self.vectors(log, rows)})

    def vectors(self, log: EventLog, rows: Rows) -> pa.Array:
        return pa.FixedSizeListArray.from_arrays(self.encode(self.coded(log), rows).ravel(), self.width)

    def encode(self, coded: CodedLog, rows: Rows) -> np.ndarray:
        """[rows, width]"""
        if not len(rows):
            return np.empty((0, self.width), np.float32)
        histories, place = rows.distinct_histories()
        if self.summary:
            return self.summary.encode(coded, histories)[place]
        device = best_device()
        network = ready(self.network)

        def users(part: slice) -> Tensor:
            return network(TokenBatch.of(coded, histories[part]).on(device)).users

        return in_batches(users, len(histories), HISTORIES_AT_ONCE)[place]

    def untrained(self) -> Self:
        """The control: the same network and vocabulary, with the weights that pretraining starts from."""
        torch.manual_seed(self.info.config.seed)
        network = Encoder(self.vocabulary.size, self.info.config.encoder).to(best_device())
        summary = self.summary and self.summary.untrained(self.info.config.summary)
        info = self.info.model_copy(update={"candidate": SCRATCH, "trained": False})
        return replace(self, info=info, network=network, summary=summary)

    def is_unknown(self, item_ids: pa.ChunkedArray) -> np.ndarray:
        return positions(item_ids, pa.array(self.vocabulary.items, pa.string())) < 0

    def save(self, folder: Path) -> None:
        self.vocabulary.write(folder)
        save_file(self.network.state_dict(), folder / "encoder.safetensors")
        save_table(self.items, folder / "items.parquet")
        if self.summary:
            self.summary.save(folder)
        self.info.seal(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        info = BundleInfo.read(folder)
        vocabulary = Vocabulary.read(folder)
        network = Encoder(vocabulary.size, info.config.encoder)
        network.load_state_dict(load_file(folder / "encoder.safetensors"))
        summary = Summary.load(folder, info.config.summary) if WEIGHTS in info.files else None
        return cls(info, vocabulary, network.to(best_device()), load_table(folder / "items.parquet"), summary)
