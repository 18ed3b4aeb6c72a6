"""Codes and numbers as vectors: weighted sums of a table's rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ugl.models.devices import moved
from ugl.runtime.kernels import kernel


@kernel
def _spread(gradient: np.ndarray, codes: np.ndarray, weights: np.ndarray, rows: int) -> np.ndarray:
    out = np.zeros((rows, gradient.shape[1]), np.float32)
    for bag in range(len(codes)):
        for field in range(codes.shape[1]):
            row = np.uint64(codes[bag, field])
            weight = weights[bag, field]
            for axis in range(gradient.shape[1]):
                out[row, axis] += weight * gradient[bag, axis]
    return out


def _weighted_rows(table: Tensor, codes: np.ndarray, weights: np.ndarray) -> Tensor:
    index = moved(codes, table.device)
    shares = moved(weights, table.device)
    return nn.functional.embedding_bag(index, table, mode="sum", per_sample_weights=shares)


class _CpuBags(torch.autograd.Function):
    """torch's own backward pass sorts the codes, which takes ten times as long as the sums."""

    @staticmethod
    def forward(context: Any, table: Tensor, codes: np.ndarray, weights: np.ndarray) -> Tensor:
        context.kept = codes, weights, len(table)
        return _weighted_rows(table.detach(), codes, weights)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return torch.from_numpy(_spread(gradient.contiguous().numpy(), *context.kept)), None, None


def bags(table: Tensor, codes: np.ndarray, weights: np.ndarray) -> Tensor:
    """Rows of `table`, weighted and summed over the last axis of `codes`."""
    flat = (np.ascontiguousarray(x, kind).reshape(-1, x.shape[-1]) for x, kind in ((codes, "i8"), (weights, "f4")))
    summed = (_weighted_rows if table.is_cuda else _CpuBags.apply)(table, *flat)
    return summed if codes.ndim == 2 else summed.unflatten(0, codes.shape[:-1])


class EmbeddingSum(nn.Module):
    """Embeddings, summed over the last axis of the codes. Code 0 fills a field that does not apply."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(size, width) * 0.05)

    def forward(self, codes: np.ndarray, scale: float = 1) -> Tensor:
        return bags(self.weight, codes, np.full(codes.shape, scale, np.float32))


@kernel
def _between_knots(numbers: np.ndarray, bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Per number, the two knots around it and the share of each. Every field has `bins + 1` knots."""
    rows, fields = numbers.shape
    knots = np.empty((rows, 2 * fields), np.int64)
    shares = np.empty((rows, 2 * fields), np.float32)
    for row in range(rows):
        for field in range(fields):
            place = min(max(numbers[row, field], 0), 1) * bins
            below = min(int(place), bins - 1)
            knots[row, field] = field * (bins + 1) + below
            shares[row, field] = below + 1 - place
            knots[row, fields + field] = knots[row, field] + 1
            shares[row, fields + field] = place - below
    return knots, shares


class PiecewiseLinear(nn.Module):
    """Embeds numbers in [0, 1] piecewise linearly: as flexible as buckets, but neighbours share what they learn."""

    def __init__(self, fields: int, width: int, bins: int = 12) -> None:
        super().__init__()
        self.bins = bins
        self.linear = nn.Linear(fields * bins, width, bias=False)

    def forward(self, numbers: np.ndarray) -> Tensor:
        # Each weight is the step from one knot to the next.
        knots = nn.functional.pad(self.linear.weight.T.unflatten(0, (-1, self.bins)), (0, 0, 1, 0)).cumsum(1)
        flat = np.ascontiguousarray(numbers, np.float32).reshape(-1, numbers.shape[-1])
        return bags(knots.flatten(0, 1), *_between_knots(flat, self.bins)).unflatten(0, numbers.shape[:-1])
