"""What the forecaster learns. It reads the user vector, and does not shape it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ugl.data.log import EventLog, Rows
from ugl.encoding.summary import Summariser, pair_counts
from ugl.features.counts import FIRST_USE, novelty
from ugl.features.timelines import own_events
from ugl.models.forecaster import WINDOWS, Forecaster
from ugl.objectives.questions import Questions

DRAWS_A_ROW = 2
RIVALS = 7
RIVALS_SPAN = 0.02  # of all first uses, on either side of the one in question


def _masked_mean(losses: Tensor, asked: Tensor) -> Tensor:
    return (losses * asked).sum() / (asked.sum() + 1)


def _choices(firsts: EventLog, chosen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """[..., 1 + RIVALS]: an event's item, and those that others tried at about that time. So popularity cancels out."""
    order = np.argsort(firsts.ts, kind="stable")
    place = firsts.ts[order].searchsorted(firsts.ts[chosen])[..., None]
    span = round(RIVALS_SPAN * len(firsts)) + 20
    rivals = rng.integers((place - span).clip(0), (place + span).clip(max=len(firsts)), (*chosen.shape, RIVALS))
    return firsts.item[np.concatenate([chosen[..., None], order[rivals]], -1)]


class ForecastLoss(nn.Module):
    """Does the user come back, which new item do they try, and do they have an old one again?"""

    def __init__(self, questions: Questions, summariser: Summariser, width: int, rng: np.random.Generator) -> None:
        super().__init__()
        past = questions.past
        rows = questions.rows
        firsts = past.log.where(novelty(past.log) == FIRST_USE)
        first, now = firsts.spans(rows)
        _, end = firsts.spans(Rows(rows.user, rows.ts + summariser.horizon))
        draws = DRAWS_A_ROW, len(rows)

        tried = rng.integers(now, np.maximum(end, now + 1), draws).clip(max=len(firsts) - 1)
        offered = _choices(firsts, tried, rng)
        items, place = np.unique(offered, return_inverse=True)

        old = firsts.item[rng.integers(first, now, draws)].ravel()
        pairs = Rows(np.tile(rows.user, DRAWS_A_ROW), np.tile(rows.ts, DRAWS_A_ROW), old)
        events = own_events(past.log, pairs)
        repeated = np.column_stack([events.ahead(round(window * summariser.horizon)) > 0 for window in WINDOWS])
        counts = torch.from_numpy(pair_counts(past, pairs))

        item_inputs = summariser.item_inputs(past, items)
        self.forecaster = Forecaster(width, item_inputs.shape[1], counts.shape[1])
        self.forecaster.pair_scales.calibrate(counts[: len(rows)])
        buffers = {
            "has_passed": np.column_stack([questions.has_passed(window) for window in WINDOWS]),
            "came_back": np.column_stack([questions.end(window) > questions.now for window in WINDOWS]),
            "has_tried": end > now,
            "offered": place.reshape(offered.shape),
            "item_inputs": item_inputs,
            "counts": self.forecaster.pair_scales.standard(counts).view(*draws, -1),
            "repeated": repeated.reshape(*draws, -1),
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.as_tensor(values), persistent=False)

    def forward(self, users: Tensor, batch: Tensor, rng: np.random.Generator) -> Tensor:
        known = dict(self.named_buffers(recurse=False))
        draw = int(rng.integers(DRAWS_A_ROW))
        forecaster = self.forecaster
        logits = torch.cat([forecaster.comes_back(users), forecaster.repeats(users, known["counts"][draw, batch])], 1)
        answers = torch.cat([known["came_back"][batch], known["repeated"][draw, batch]], 1).float()
        in_windows = functional.binary_cross_entropy_with_logits(logits, answers, reduction="none")
        matches = forecaster.match(users, known["item_inputs"][known["offered"][draw, batch]])
        of_choice = -matches.log_softmax(1)[:, 0]
        return _masked_mean(in_windows, known["has_passed"][batch].repeat(1, 2)) + _masked_mean(
            of_choice, known["has_tried"][batch]
        )
