"""Where the networks run, and how work gets there."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor, nn

from ugl.models.layers import Segments

MAX_THREADS = 8  # more would only queue for the interpreter


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def ready[Module: nn.Module](module: Module) -> Module:
    """For inference. It may have been sent here from a machine without a GPU."""
    is_ready = not module.training and device_of(module).type == best_device().type
    return module if is_ready else module.to(best_device()).eval()


def in_batches(infer: Callable[[slice], Tensor], rows: int, at_once: int) -> np.ndarray:
    """A batch on each core: that is faster than splitting small products, and on a GPU it hides batch building."""

    @torch.inference_mode()
    def one(first: int) -> np.ndarray:
        return infer(slice(first, first + at_once)).cpu().numpy()

    outputs = [one(0)]
    cores = torch.get_num_threads()  # the first fills the caches that the others share
    if rows > at_once:
        try:
            with ThreadPoolExecutor(min(cores, MAX_THREADS), initializer=torch.set_num_threads, initargs=(1,)) as pool:
                outputs += pool.map(one, range(at_once, rows, at_once))
        finally:
            torch.set_num_threads(cores)
    return np.concatenate(outputs)


def device_of(module: nn.Module) -> torch.device:
    return next(module.parameters()).device


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """From pinned memory, a copy to a GPU need not wait for the work in its queue."""
    values = torch.as_tensor(array)
    return (values.pin_memory() if device.type == "cuda" else values).to(device, non_blocking=True)


def segments_on(offsets: np.ndarray, device: torch.device) -> Segments:
    """Of a ragged array in which sequence s owns `offsets[s]:offsets[s + 1]`."""
    lengths = np.diff(offsets)
    owner = np.arange(len(lengths)).repeat(lengths)
    return Segments(to_device(owner, device), to_device(lengths, device), int(lengths.max(initial=0)))
