"""The history summary's objective."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from ugl.encoding.summary import Summariser, Summary
from ugl.encoding.vocabulary import CodedLog
from ugl.models.devices import to_device
from ugl.models.summary import SummaryInput, SummaryNetwork
from ugl.objectives.forecasts import ForecastLoss
from ugl.objectives.heads import Numbers, Outcomes
from ugl.objectives.questions import Questions, draw_rows

CALIBRATION_ROWS = 20_000


class SummaryObjective(nn.Module):
    """Inputs and answers are worked out once, for a pool of rows, so a step is a few matrix products."""

    counts: Tensor
    tastes: Tensor

    def __init__(self, past: CodedLog, cutoff: int, terms: Mapping[str, float]) -> None:
        super().__init__()
        config = past.config.summary
        rng = np.random.default_rng(past.config.seed)
        self.summariser, usage = Summariser.fit(past, cutoff)
        rows = draw_rows(past.log, cutoff, self.summariser.horizon, config.rows, rng)
        raw = self.summariser(past, rows, rng)
        self.batch_size = config.batch_size
        self.network = SummaryNetwork(raw.counts.shape[1], raw.tastes.shape[1], config)
        of_items = max(each.weight for each in usage)
        self.network.scales.fit(SummaryInput(raw.counts[:CALIBRATION_ROWS], raw.tastes[:CALIBRATION_ROWS]), of_items)
        for name, values in self.network.scales(raw)._asdict().items():
            self.register_buffer(name, values, persistent=False)

        questions = Questions(past, cutoff, self.summariser.horizon, rows, usage)
        if sum(field.shape[1] for field in past.item_fields) < 2:  # there is nothing to choose between
            terms = {name: weight for name, weight in terms.items() if not name.endswith("_items")} or {"own_counts": 1}
        self.weights = [weight * (of_items if name.endswith("_items") else 1) for name, weight in terms.items()]
        self.terms = nn.ModuleList(self._head(name, questions) for name in terms)
        self.forecasts = ForecastLoss(questions, self.summariser, config.width, rng)

    def _head(self, term: str, questions: Questions) -> nn.Module:
        width = self.network.width
        if term == "own_counts":  # so that the vector keeps what no other term asks about
            return Numbers(width, self.counts)
        if term == "similar_items":
            return Numbers(width, torch.from_numpy(questions.similar_items()))
        return Outcomes(width, *getattr(questions, term)())

    @property
    def summary(self) -> Summary:
        return Summary(self.summariser, self.network, self.forecasts.forecaster)

    def forward(self, rng: np.random.Generator, part: Callable[[int], slice]) -> Tensor:
        drawn = rng.integers(len(self.counts), size=self.batch_size)[part(self.batch_size)]
        batch = to_device(drawn, self.counts.device)
        users = self.network(SummaryInput(self.counts[batch], self.tastes[batch]))
        losses = [weight * term(users, batch) for weight, term in zip(self.weights, self.terms, strict=True)]
        return torch.stack(losses).sum() + self.forecasts(users.detach(), batch, rng)
