"""Pieces that the networks share."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ugl.data.segments import kernel
from ugl.lifecycle.features import Examples

MAX_THREADS = 8  # more would only queue for the interpreter


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def in_batches(infer: Callable[[slice], Tensor], rows: int, at_once: int) -> np.ndarray:
    """A batch on each core: that is faster than splitting small products, and on a GPU it hides batch building."""

    @torch.inference_mode()
    def one(first: int) -> np.ndarray:
        return infer(slice(first, first + at_once)).cpu().numpy()

    outputs, cores = [one(0)], torch.get_num_threads()  # the first fills the caches that the others share
    if rows > at_once:
        try:
            with ThreadPoolExecutor(min(cores, MAX_THREADS), initializer=torch.set_num_threads, initargs=(1,)) as pool:
                outputs += pool.map(one, range(at_once, rows, at_once))
        finally:
            torch.set_num_threads(cores)
    return np.concatenate(outputs)


def moved(array: np.ndarray, device: torch.device) -> Tensor:
    """From pinned memory, a copy to a GPU need not wait for the work in its queue."""
    values = torch.as_tensor(array)
    return values.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else values


def tensor(array: np.ndarray, beside: nn.Module) -> Tensor:
    return moved(array, next(beside.parameters()).device)


def pick(values: Tensor, index: np.ndarray) -> Tensor:
    """`values[index]`, with a backward pass that sums in a fixed order."""
    return values.index_select(0, moved(index, values.device))


def sum_by(values: Tensor, group: np.ndarray, groups: int) -> Tensor:
    return values.new_zeros(groups, values.shape[1]).index_add_(0, moved(group, values.device), values)


def mlp(*widths: int, dropout: float = 0.0) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.SiLU(), nn.Dropout(dropout))]
    return nn.Sequential(*layers[:-2])


@kernel
def _spread(gradient: np.ndarray, codes: np.ndarray, weights: np.ndarray, rows: int) -> np.ndarray:
    out = np.zeros((rows, gradient.shape[1]), np.float32)
    for bag in range(len(codes)):
        for field in range(codes.shape[1]):
            row, weight = np.uint64(codes[bag, field]), weights[bag, field]
            for axis in range(gradient.shape[1]):
                out[row, axis] += weight * gradient[bag, axis]
    return out


def _weighted_rows(table: Tensor, codes: np.ndarray, weights: np.ndarray) -> Tensor:
    index, shares = moved(codes, table.device), moved(weights, table.device)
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


class Table(nn.Module):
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
    knots, shares = np.empty((rows, 2 * fields), np.int64), np.empty((rows, 2 * fields), np.float32)
    for row in range(rows):
        for field in range(fields):
            place = min(max(numbers[row, field], 0), 1) * bins
            below = min(int(place), bins - 1)
            knots[row, field], shares[row, field] = field * (bins + 1) + below, below + 1 - place
            knots[row, fields + field], shares[row, fields + field] = knots[row, field] + 1, place - below
    return knots, shares


class Scales(nn.Module):
    """Embeds numbers in [0, 1] piecewise linearly: as flexible as buckets, but neighbours share what they learn."""

    def __init__(self, fields: int, width: int, bins: int = 12) -> None:
        super().__init__()
        self.bins, self.linear = bins, nn.Linear(fields * bins, width, bias=False)

    def forward(self, numbers: np.ndarray) -> Tensor:
        # Each weight is the step from one knot to the next.
        knots = nn.functional.pad(self.linear.weight.T.unflatten(0, (-1, self.bins)), (0, 0, 1, 0)).cumsum(1)
        flat = np.ascontiguousarray(numbers, np.float32).reshape(-1, numbers.shape[-1])
        return bags(knots.flatten(0, 1), *_between_knots(flat, self.bins)).unflatten(0, numbers.shape[:-1])


class Tabular(nn.Module):
    """Embeds a row's counts and extra columns."""

    unit: Tensor
    mean: Tensor
    spread: Tensor

    def __init__(self, numbers: int, category_sizes: list[int], width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * numbers + 1, width)
        self.first_category = np.cumsum([1, *category_sizes])
        self.categories = Table(self.first_category[-1], width)
        for name in ("unit", "mean", "spread"):
            self.register_buffer(name, torch.ones(numbers))

    def _compressed(self, numbers: Tensor) -> Tensor:
        return numbers.sign() * (numbers.abs() / self.unit).log1p()

    def calibrate(self, numbers: np.ndarray) -> None:
        """Fit the scaling to a sample of the training rows."""
        sample = tensor(numbers, self)
        self.unit = (
            (sample.abs().masked_fill(sample == 0, torch.nan).nanmedian(0).values / 2).nan_to_num(1).clamp(1e-12)
        )
        values = self._compressed(sample)
        self.mean = values.nanmean(0).nan_to_num()
        self.spread = (values - self.mean).square().nanmean(0).sqrt().nan_to_num().clamp(1e-3)

    def forward(self, examples: Examples) -> Tensor:
        numbers = tensor(examples.numbers, self)
        standard = ((self._compressed(numbers) - self.mean) / self.spread).nan_to_num().clamp(-5, 5)
        hidden = self.linear(torch.cat([standard, numbers.isnan(), numbers.new_ones(len(numbers), 1)], 1))
        return (
            hidden + self.categories(examples.categories + self.first_category[:-1])
            if examples.categories.size
            else hidden
        )
