"""Rows with their features."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from ugl.data.log import Rows

FROM_HISTORY = ("user/", "own/", "affinity/", "taste/")


@dataclass(frozen=True)
class Examples:
    rows: Rows
    names: list[str]
    numbers: np.ndarray
    categories: np.ndarray
    vectors: np.ndarray | None = None
    """Further numbers, which join the others only in the rows that are taken: the whole matrix is large."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: np.ndarray | slice) -> Examples:
        numbers = self.numbers[which] if self.vectors is None else np.hstack([self.numbers[which], self.vectors[which]])
        return Examples(self.rows[which], self.names, numbers, self.categories[which])

    def with_counts(self, wanted: bool) -> Examples:
        """Without them, a network knows the user's history only by reading it."""
        if wanted:
            return self
        kept = [index for index, name in enumerate(self.names) if not name.startswith(FROM_HISTORY)]
        return replace(self, names=[self.names[i] for i in kept], numbers=self.numbers[:, kept])

    def with_vectors(self, vectors: np.ndarray) -> Examples:
        names = [*self.names, *(f"vector/{axis}" for axis in range(vectors.shape[1]))]
        return replace(self, names=names, vectors=vectors)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        rows = {name: getattr(self.rows, name) for name in ("user", "ts", "item")}
        arrays = {"names": self.names, "numbers": self.numbers, "categories": self.categories, **rows}
        for name, values in arrays.items():
            if values is not None:
                np.save(folder / name, values)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """The rows are in the codes of the log that they were made from."""
        arrays = {path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in folder.glob("*.npy")}
        rows = Rows(**{name: arrays[name].copy() for name in ("user", "ts", "item") if name in arrays})
        return cls(rows, arrays["names"].tolist(), arrays["numbers"], arrays["categories"])
