"""The encoder as others use it: raw events in, user vectors out."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from safetensors.torch import load_file, save_file

from ugl.data.log import EventLog, Rows, positions
from ugl.models.bundle import BundleInfo
from ugl.models.devices import best_device
from ugl.models.encoder import Encoder
from ugl.models.vocabulary import CodedLog, Vocabulary
from ugl.schema.time import micros


def save_table(table: pa.Table | None, path: Path) -> None:
    if table is not None:
        pq.write_table(table, path)


def load_table(path: Path) -> pa.Table | None:
    return pq.ParquetFile(path).read() if path.exists() else None


@dataclass(frozen=True)
class UserEncoder:
    info: BundleInfo
    vocabulary: Vocabulary
    network: Encoder
    items: pa.Table | None

    @property
    def width(self) -> int:
        return self.network.width

    def coded(self, log: EventLog) -> CodedLog:
        return CodedLog(log, self.vocabulary, self.items, self.info.config)

    def embed(self, events: pa.Table, as_of: datetime) -> pa.Table:
        """A vector for each user with an event before `as_of`, in the order of their IDs."""
        log = EventLog.of(events)
        rows = log.everyone(micros(as_of))
        return pa.table({"user_id": log.users.take(rows.user), "embedding": self.vectors(log, rows)})

    def vectors(self, log: EventLog, rows: Rows) -> pa.Array:
        network = self.network.to(best_device())  # it may have been sent here from a machine without a GPU
        return pa.FixedSizeListArray.from_arrays(network.embed(self.coded(log), rows).ravel(), self.width)

    def is_unknown(self, item_ids: pa.ChunkedArray) -> np.ndarray:
        return positions(item_ids, pa.array(self.vocabulary.items, pa.string())) < 0

    def save(self, folder: Path) -> None:
        self.vocabulary.write(folder)
        save_file(self.network.state_dict(), folder / "encoder.safetensors")
        save_table(self.items, folder / "items.parquet")
        self.info.seal(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        info = BundleInfo.read(folder)
        vocabulary = Vocabulary.read(folder)
        network = Encoder(vocabulary.size, info.config.encoder)
        network.load_state_dict(load_file(folder / "encoder.safetensors"))
        return cls(info, vocabulary, network.to(best_device()), load_table(folder / "items.parquet"))
