"""The one training loop: it owns the optimiser, the schedule and the checkpoint."""

import json
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim.adamw import adamw
from tqdm import tqdm

from ugl.models.devices import best_device
from ugl.schema.errors import UglError
from ugl.schema.results import ModelResult

CHECKPOINT_SECONDS = 10.0
VALIDATIONS = 5
CURVE_POINTS = 30
WEIGHT_DECAY = 0.05
READ_EVERY = 20  # steps: reading a loss makes the CPU wait for the GPU, when it could be building batches


class DivergedError(UglError):
    pass


@contextmanager
def failing_alone(result: ModelResult, out: Path) -> Iterator[None]:
    """A model that diverges is recorded as failed, and the run goes on without it."""
    try:
        yield
    except DivergedError as error:
        logging.getLogger(__name__).warning("%s failed. %s", result.name, error)
        result.model_copy(update={"failure": str(error)}).write(out)


@dataclass(frozen=True)
class Plan:
    name: str
    seed: int
    steps: int
    learning_rate: float
    checkpoints: Path | None = None
    stop_share: float = 1.0
    """How far along the schedule to go: a refit stops where validation found the best model."""

    @property
    def checkpoint(self) -> Path | None:
        return self.checkpoints and self.checkpoints / f"{self.name}.safetensors"


@dataclass(frozen=True)
class Worker:
    """One of the processes that share every batch; by default, the only one."""

    rank: int = 0
    workers: int = 1

    def part(self, rows: int) -> slice:
        """Its rows of a batch, of which there is at least one."""
        first = rows * self.rank // self.workers
        return slice(first, max(rows * (self.rank + 1) // self.workers, first + 1))

    def wrap(self, module: nn.Module) -> nn.Module:
        return module

    def mean(self, losses: Tensor) -> Tensor:
        return losses

    def keep(self, checkpoint: Path) -> None:
        """Called with each checkpoint that has been written."""


# The rows of a batch of some size that are this worker's.
Part = Callable[[int], slice]


class Job(nn.Module):
    """What to train. With `validate`, the model is left at its best."""

    def __init__(
        self,
        model: nn.Module,
        loss_at: Callable[[int, np.random.Generator, Part], Tensor],
        validate: Callable[[], float] | None = None,
        trained_at: Callable[[int], list[nn.Parameter]] | None = None,
    ) -> None:
        super().__init__()
        self.model = model
        self.loss_at = loss_at
        self.validate = validate
        self.trained_at = trained_at

    def forward(self, step: int, rng: np.random.Generator, part: Part) -> Tensor:
        return self.loss_at(step, rng, part)


@dataclass
class Progress:
    step: int = 0
    losses: list[float] = field(default_factory=list)
    valid_auc: list[tuple[int, float]] = field(default_factory=list)

    def record(self, losses: list[float], name: str) -> None:
        for loss in losses:
            self.step += 1
            self.losses.append(loss)
            if not math.isfinite(loss):
                raise DivergedError(f"The loss was not finite at step {self.step} of {name}. Lower its learning_rate.")

    @property
    def best_step(self) -> int:
        return max(self.valid_auc, key=lambda point: point[::-1])[0] if self.valid_auc else self.step

    @property
    def loss_curve(self) -> list[tuple[int, float]]:
        parts = np.array_split(np.arange(self.step), min(self.step, CURVE_POINTS)) if self.step else []
        return [(int(part[-1]) + 1, float(np.take(self.losses, part).mean())) for part in parts]


def _save(path: Path, tensors: dict[str, Tensor], progress: Progress) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(tensors, path.with_suffix(".partial"), {"progress": json.dumps(asdict(progress))})
    path.with_suffix(".partial").replace(path)


def _resume(path: Path, tensors: dict[str, Tensor]) -> Progress:
    for name, saved in load_file(path).items():
        tensors[name].copy_(saved)
    with safe_open(path, "pt") as file:
        stored = json.loads(file.metadata()["progress"])
    return Progress(stored["step"], stored["losses"], [tuple(point) for point in stored["valid_auc"]])


def _update(moments: dict[nn.Parameter, tuple[Tensor, ...]], trained: list[nn.Parameter], rate: float) -> None:
    used = [(p, p.grad, *moments[p]) for p in trained if p.grad is not None]
    parameters, grads, means, squares, counts = map(list, zip(*used, strict=True))
    with torch.no_grad():
        adamw(
            parameters, grads, means, squares, [], counts, fused=True, amsgrad=False, maximize=False,
            lr=rate, beta1=0.9, beta2=0.99, eps=1e-8, weight_decay=WEIGHT_DECAY,
        )  # fmt: skip
    for parameter in moments:
        parameter.grad = None


def train(job: Job, plan: Plan, worker: Worker | None = None) -> Progress:
    """Minimise the loss with AdamW.

    A step's randomness comes from the seed and its number alone, so a resumed run ends exactly like a whole one.
    """
    device = best_device()
    worker = worker or Worker()
    model = job.model.to(device)
    validate = job.validate
    path = plan.checkpoint
    # Once it has freed a block this large, glibc keeps a step's arrays for the next, with no new page faults.
    np.empty(30 * 2**20, np.uint8)
    weights = model.state_dict()
    best = {name: value.clone() for name, value in weights.items()} if validate else {}
    # The functional optimiser keeps its state in plain tensors, and spares each stage the import of torch's compiler.
    moments: dict[nn.Parameter, tuple[Tensor, ...]] = {
        p: (torch.zeros_like(p), torch.zeros_like(p), p.new_zeros(())) for p in model.parameters()
    }
    tensors = {f"model.{name}": value for name, value in weights.items()}
    tensors |= {f"best.{name}": value for name, value in best.items()}
    tensors |= {f"adam.{name}.{i}": part for name, p in model.named_parameters() for i, part in enumerate(moments[p])}
    progress = _resume(path, tensors) if path and path.exists() else Progress()

    last_step = max(round(plan.steps * plan.stop_share), 1)
    saved = time.monotonic()
    checks = {math.ceil(plan.steps * (part + 1) / VALIDATIONS) for part in range(VALIDATIONS)}
    loss_at = worker.wrap(job)
    trainable = [p for p in moments if p.requires_grad]
    unread = []
    steps = range(progress.step, last_step)
    for step in tqdm(steps, plan.name, last_step, leave=False, disable=None, initial=progress.step):
        rng = np.random.default_rng([plan.seed, step])
        torch.default_generator.manual_seed(seed := int(rng.integers(2**62)) + worker.rank)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        if not model.training:
            model.train()
        loss = loss_at(step, rng, worker.part)
        trained = job.trained_at(step) if job.trained_at else trainable
        loss.backward(inputs=trained if worker.workers == 1 else None)  # DDP waits for every gradient
        _update(moments, trained, plan.learning_rate * min((step + 1) / (1 + plan.steps / 20), 1 - step / plan.steps))
        unread.append(loss.detach())
        if (step + 1) % READ_EVERY and step + 1 not in (*checks, last_step):
            continue
        progress.record(worker.mean(torch.stack(unread)).tolist(), plan.name)
        unread.clear()
        if validate and progress.step in checks:
            progress.valid_auc.append((progress.step, validate()))
            if progress.best_step == progress.step:
                for name, value in weights.items():
                    best[name].copy_(value)
        if path and (time.monotonic() - saved > CHECKPOINT_SECONDS or progress.step == last_step):
            _save(path, tensors, progress)
            worker.keep(path)
            saved = time.monotonic()
    if validate:
        model.load_state_dict(best)
    if not all(value.isfinite().all() for value in weights.values()):
        raise DivergedError(f"The weights of {plan.name} are not finite. Lower its learning_rate.")
    return progress
