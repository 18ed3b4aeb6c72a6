"""NDCG@10 of `ugl recommend` and its peers, on a log's last fourteenth, among the earlier users who come back in it.

Each sees only the events before that window. A peer's settings are chosen on the window before.
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import scipy.sparse as sparse
from experiments import Figures, main
from peer_runner import run_peer

from ugl.data.log import EventLog
from ugl.data.stored import load_table
from ugl.data.tables import read_events
from ugl.features.bags import decayed_items
from ugl.schema.time import DAY
from ugl.scoring.top_items.catalogue import Catalogue
from ugl.scoring.top_items.quality import TOP, ndcg
from ugl.scoring.top_items.ranker import ItemRanker, returning

PARTS = 14
KINDS = ("any", "new")
EASE_ITEMS = 3_000


class Window:
    def __init__(self, log: EventLog, back: int) -> None:
        first_day, last_day = np.quantile(log.ts // DAY, [0.001, 0.999]).astype(int)
        self.log = log
        self.length = int(max((last_day - first_day) // PARTS, 1) * DAY)
        self.start = int(last_day * DAY - back * self.length)
        self.users, ahead = returning(log, self.start, self.length, len(log.users))
        self.everyone = log.everyone(self.start)
        self.place = self.everyone.user.searchsorted(self.users)
        self.had = self.decayed(np.inf) > 0
        self.wanted = {"any": ahead > 0, "new": (ahead > 0) > self.had[self.place]}

    def decayed(self, windows: float) -> sparse.csr_array:
        return decayed_items(self.log, self.everyone, windows * self.length)

    def judge(self, kind: str, lists: np.ndarray) -> float:
        """`lists` are [users, TOP], with -1 for none."""
        row, place = (lists >= 0).nonzero()
        return ndcg(row, place + 1, lists[row, place], self.wanted[kind]) or np.nan

    def simple_peers(self) -> Iterator[tuple[tuple, float]]:
        """By kind, name and settings."""
        core = np.argsort(-self.decayed(1).minimum(1).sum(0))[:EASE_ITEMS]
        had = self.had[:, core].astype(np.float32)
        own = self.decayed(4).log1p()[self.place][:, core].toarray()
        tastes = {"bestsellers": [0 * own], "own favourites, then bestsellers": [10 * own], "EASE + bestsellers": []}
        for penalty in (100, 1000):
            inverse = np.linalg.inv((had.T @ had).toarray() + penalty * np.eye(len(core), dtype=np.float32))
            taste = own @ (np.eye(len(core), dtype=np.float32) - inverse / inverse.diagonal())
            taste /= np.abs(taste).max(1, keepdims=True) + 1e-9
            tastes["EASE + bestsellers"] += [weight * taste for weight in (1 / 8, 1 / 2, 2, 1000)]
        seen = {"any": 0, "new": np.where(had[self.place].toarray(), np.inf, 0).astype(np.float32)}
        for memory in (0.05, 0.25, 1):
            popular = self.decayed(memory).minimum(1).sum(0)[core]
            for name, kind in product(tastes, KINDS):
                for setting, taste in enumerate(tastes[name]):
                    costs = seen[kind] - taste - popular / popular.max()
                    best = np.argpartition(costs, min(TOP, len(core) - 1))[:, :TOP]
                    best = np.take_along_axis(best, np.take_along_axis(costs, best, 1).argsort(1), 1)
                    yield (kind, name, memory, setting), self.judge(kind, core[best])


def windows(task: Path) -> tuple[Window, Window]:
    log = EventLog.of(read_events(task / "events.parquet"))
    return Window(log, 2), Window(log, 1)


def chosen(valid: dict[tuple, float], test: dict[tuple, float]) -> Figures:
    best = {key[:2]: key for key in sorted(test, key=lambda key: valid.get(key, 0))}
    return {f"{name}, {kind}": test[key] for (kind, name), key in sorted(best.items())}


def ugl_lists(task: Path, seed: int, scratch: Path) -> Figures:
    _, window = windows(task)
    items = load_table(task / "items.parquet")
    ranker = ItemRanker.fit(window.log, items, window.start, seed)
    catalogue = Catalogue.of(window.log, items, window.start, ranker.horizon)
    figures = {}
    for kind in KINDS:
        lists = np.full((len(window.users), TOP), -1)
        for part in ranker.lists(catalogue, window.log, window.users, TOP, kind == "new"):
            lists[part.row, part.rank - 1] = part.item
        figures[f"ugl, {kind}"] = window.judge(kind, lists)
    return figures


def simple(task: Path, seed: int, scratch: Path) -> Figures:
    return chosen(*(dict(window.simple_peers()) for window in windows(task)))


def libraries(task: Path, seed: int, scratch: Path) -> Figures:
    def of_window(window: Window, folder: Path) -> dict[tuple, float]:
        folder.mkdir()
        past = window.log.before(window.start)
        events = {"user_id": past.user, "item_id": past.item, "datetime": past.ts.astype("M8[us]")}
        np.savez(folder / "events", **events)
        np.save(folder / "users", window.users)
        run_peer("recommenders", folder, seed, measure=folder.name)
        with np.load(folder / "lists.npz") as found:
            return {tuple(key.split("/")): window.judge(key.split("/")[0], found[key]) for key in found}

    return chosen(
        *(of_window(window, scratch / name) for name, window in zip(("valid", "test"), windows(task), strict=True))
    )


if __name__ == "__main__":
    main(__doc__, {"ugl": ugl_lists, "simple": simple, "libraries": libraries}, "NDCG@10")
