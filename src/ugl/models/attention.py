"""Attention without padding: each query reads its own range of a flat run of keys.

Queries, keys and values are [rows, heads, size]. Scores and weights are [links, heads].
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function

from ugl.models.devices import moved
from ugl.models.simd import add_scaled, dot, lanes, load, store, zeros
from ugl.runtime.kernels import kernel


class Links(NamedTuple):
    """Query q owns the links `offsets[q]:offsets[q + 1]`, which lead to the keys from `first[q]` on."""

    first: np.ndarray
    offsets: np.ndarray

    @classmethod
    def to(cls, key_offsets: np.ndarray, segment: np.ndarray) -> "Links":
        """From each query to all keys of its segment."""
        first = key_offsets[segment]
        offsets = np.zeros(len(segment) + 1, np.int64)
        np.cumsum(key_offsets[segment + 1] - first, out=offsets[1:])
        return cls(first, offsets)

    def matches(self, of_query: np.ndarray, of_key: np.ndarray) -> np.ndarray:
        """Per link, 1 where both ends have the same code and it is not negative."""
        return _matches(self, of_query, of_key)


@kernel
def _matches(links: Links, of_query: np.ndarray, of_key: np.ndarray) -> np.ndarray:
    out = np.zeros(links.offsets[-1], np.float32)
    for query, code in enumerate(of_query):
        for link in range(links.offsets[query], links.offsets[query + 1]):
            out[link] = code >= 0 and code == of_key[links.first[query] + link - links.offsets[query]]
    return out


@kernel
def _dots(links: Links, queries: np.ndarray, keys: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    out = np.empty((links.offsets[-1], keys.shape[1]), np.float32)
    for query, first in enumerate(links.first):
        start = links.offsets[query]
        stop = links.offsets[query + 1]
        for head in range(keys.shape[1]):
            asking = load(queries, query, head, size)
            for link in range(start, stop):
                out[np.uint64(link), head] = dot(asking, load(keys, first + link - start, head, size))
    return out


@kernel
def _onto_queries(links: Links, weights: np.ndarray, keys: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    out = np.empty((len(links.first), *keys.shape[1:]), np.float32)
    for query, first in enumerate(links.first):
        start = links.offsets[query]
        stop = links.offsets[query + 1]
        for head in range(keys.shape[1]):
            total = zeros(size)
            for link in range(start, stop):
                total = add_scaled(total, weights[np.uint64(link), head], load(keys, first + link - start, head, size))
            store(out, query, head, total)
    return out


@kernel
def _onto_keys(links: Links, weights: np.ndarray, queries: np.ndarray, keys: int, size: tuple[int, ...]) -> np.ndarray:
    out = np.zeros((keys, *queries.shape[1:]), np.float32)
    for query, first in enumerate(links.first):
        start = links.offsets[query]
        stop = links.offsets[query + 1]
        for head in range(queries.shape[1]):
            asking = load(queries, query, head, size)
            for link in range(start, stop):
                key = first + link - start
                store(out, key, head, add_scaled(load(out, key, head, size), weights[np.uint64(link), head], asking))
    return out


@kernel
def _less_top(offsets: np.ndarray, logits: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """The logits and, per query, the floor, each less the query's highest."""
    out = np.empty_like(logits)
    floors = np.empty((len(offsets) - 1, logits.shape[1]), np.float32)
    for query in range(len(floors)):
        own = range(np.uint64(offsets[query]), np.uint64(offsets[query + 1]))
        for head in range(logits.shape[1]):
            top = np.float32(floor)
            for link in own:
                top = logits[link, head] if logits[link, head] > top else top
            floors[query, head] = floor - top
            for link in own:
                out[link, head] = logits[link, head] - top
    return out, floors


@kernel
def _normalise(offsets: np.ndarray, weights: np.ndarray, unread: np.ndarray) -> np.ndarray:
    for query in range(len(unread)):
        own = range(np.uint64(offsets[query]), np.uint64(offsets[query + 1]))
        for head in range(weights.shape[1]):
            total = unread[query, head]
            for link in own:
                total += weights[link, head]
            scale = np.reciprocal(total)
            for link in own:
                weights[link, head] *= scale
    return weights


@kernel
def _softmax_gradient(offsets: np.ndarray, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    out = np.empty_like(weights)
    for query in range(len(offsets) - 1):
        own = range(np.uint64(offsets[query]), np.uint64(offsets[query + 1]))
        for head in range(weights.shape[1]):
            mean = np.float32(0)
            for link in own:
                mean += weights[link, head] * gradient[link, head]
            for link in own:
                out[link, head] = weights[link, head] * (gradient[link, head] - mean)
    return out


def _array(values: Tensor) -> np.ndarray:
    return values.detach().to("cpu", torch.float32).contiguous().numpy()


def _beside(other: Tensor, *arrays: np.ndarray) -> tuple[Tensor, ...]:
    return tuple(moved(array, other.device) for array in arrays)


class _Scores(Function):
    @staticmethod
    def forward(context: Any, queries: Tensor, keys: Tensor, links: Links) -> Tensor:
        context.kept = links, _array(queries), _array(keys), lanes(keys.shape[-1])
        return _beside(keys, _dots(*context.kept))[0]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (links, queries, keys, size), weights = context.kept, _array(gradient)
        of_keys = _onto_keys(links, weights, queries, len(keys), size)
        return *_beside(gradient, _onto_queries(links, weights, keys, size), of_keys), None


class _Softmax(Function):
    @staticmethod
    def forward(context: Any, scores: Tensor, links: Links, floor: float) -> Tensor:
        # NumPy's exp is vectorised, and Numba's is not.
        powers, unread = (np.exp(part, part) for part in _less_top(links.offsets, _array(scores), floor))
        context.kept = links.offsets, _normalise(links.offsets, powers, unread)
        return _beside(scores, context.kept[1])[0]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        offsets, weights = context.kept
        return *_beside(gradient, _softmax_gradient(offsets, weights, _array(gradient))), None, None


class _Mix(Function):
    @staticmethod
    def forward(context: Any, weights: Tensor, values: Tensor, links: Links) -> Tensor:
        context.kept = links, _array(weights), _array(values), lanes(values.shape[-1])
        return _beside(values, _onto_queries(*context.kept))[0]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (links, weights, values, size), mixed = context.kept, _array(gradient)
        of_values = _onto_keys(links, weights, mixed, len(values), size)
        return *_beside(gradient, _dots(links, mixed, values, size), of_values), None


def scores(queries: Tensor, keys: Tensor, links: Links) -> Tensor:
    return _Scores.apply(queries, keys, links)


def softmax(logits: Tensor, links: Links, floor: float = -np.inf) -> Tensor:
    """Over each query's links and one more option, with the logit `floor`, of reading nothing."""
    return _Softmax.apply(logits, links, floor)


def mix(weights: Tensor, values: Tensor, links: Links) -> Tensor:
    return _Mix.apply(weights, values, links)


def fused_self_attention(queries: Tensor, keys: Tensor, values: Tensor, offsets: np.ndarray) -> Tensor:
    """The three steps at once, for a GPU: on jagged tensors, torch picks a variable-length flash kernel."""
    bounds = moved(offsets, keys.device)
    lengths = np.diff(offsets)
    # Given these, torch need not wait for the device to work them out.
    shortest = int(lengths.min())
    longest = int(lengths.max())
    queries, keys, values = (
        torch.nested.nested_tensor_from_jagged(flat, bounds, min_seqlen=shortest, max_seqlen=longest).transpose(1, 2)
        for flat in (queries, keys, values)
    )
    return torch.nn.functional.scaled_dot_product_attention(queries, keys, values, scale=1.0).transpose(1, 2).values()
