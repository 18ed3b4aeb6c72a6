"""Linear heads on the history summary. What they learn stands plainly in the served vector."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


def base_rates(answers: np.ndarray, asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each question's share of yes, and the loss of a model that knows no more."""
    rate = ((answers & asked).sum(0) + 0.5) / (asked.sum(0) + 1)
    return rate, -(rate * np.log(rate) + (1 - rate) * np.log1p(-rate))


class Outcomes(nn.Module):
    """Yes-or-no questions about each row. The loss is 1 for a model that knows only the base rates."""

    answers: Tensor
    asked: Tensor
    weights: Tensor

    def __init__(self, width: int, answers: np.ndarray, asked: np.ndarray, weights: np.ndarray) -> None:
        """`answers` are [rows, questions], `asked` the same or [rows, 1], and `weights` [questions]."""
        super().__init__()
        rate, entropy = base_rates(answers, asked)
        self.register_buffer("answers", torch.tensor(answers), persistent=False)
        self.register_buffer("asked", torch.tensor(asked), persistent=False)
        self.register_buffer("weights", torch.tensor(weights / (entropy @ weights)).float(), persistent=False)
        self.head = nn.Linear(width, len(rate))
        # Without the base rates in the bias, the vector's first job would be to supply them.
        self.head.bias.data = torch.tensor(rate).logit().float()
        self.head.weight.data *= 0.1

    def forward(self, users: Tensor, batch: Tensor) -> Tensor:
        asked = self.asked[batch].float()
        losses = functional.binary_cross_entropy_with_logits(
            self.head(users), self.answers[batch].float(), reduction="none"
        )
        return (losses * asked * self.weights).sum() / (asked.mean() * len(batch) + 1)


class Numbers(nn.Module):
    """Standardised numbers about each row."""

    numbers: Tensor

    def __init__(self, width: int, numbers: Tensor) -> None:
        super().__init__()
        self.register_buffer("numbers", numbers, persistent=False)
        self.head = nn.Linear(width, numbers.shape[1])

    def forward(self, users: Tensor, batch: Tensor) -> Tensor:
        return functional.mse_loss(self.head(users), self.numbers[batch])
