"""Where a rollback goes. The histories decide, not the aliases, so repeating a killed rollback finishes it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from ugl.schema.models import ENCODER, History, Model, Promotion

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Standing:
    alias: int | None
    history: History

    @property
    def is_cut_short(self) -> bool:
        """A promotion moved the alias and got no further, and that is what to undo."""
        return bool(self.history) and self.alias not in [entry.version for entry in self.history[:2]]


def promoted(history: History, entry: Promotion) -> History:
    return history if history and history[0].version == entry.version else [entry, *history]


def roll_back_one(standing: Standing) -> History:
    """Empty if there is no earlier champion."""
    return standing.history if standing.is_cut_short else standing.history[1:]


def roll_back_all(
    standings: Mapping[Model, Standing], came_with: Callable[[int], Mapping[Model, int]]
) -> dict[Model, History]:
    """Undoes the latest promotion that no task was named for, and gives the new history of each model that moves.

    `came_with` gives the scorers that an encoder version's run registered. They leave with it.
    """
    encoder = standings[ENCODER]
    undoable = {model: each.history for model, each in standings.items() if len(each.history) > 1}
    if encoder.is_cut_short:
        withdrawn = encoder.alias
        moves = {ENCODER: encoder.history}
    else:
        times = {model: history[0].since or _LONG_AGO for model, history in undoable.items() if history[0].with_encoder}
        moves = {model: undoable[model][1:] for model, time in times.items() if time == max(times.values())}
        withdrawn = encoder.history[0].version if ENCODER in moves else None
        if moves and encoder.history and encoder.alias != encoder.history[0].version:
            moves.setdefault(ENCODER, encoder.history)
    for model, version in came_with(withdrawn).items() if withdrawn else ():
        if model in undoable and undoable[model][0].version == version:
            moves[model] = undoable[model][1:]
    return moves
