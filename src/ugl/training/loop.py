"""The one training loop: it owns the optimiser, the schedule and the checkpoint."""

import json
import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from tqdm import tqdm

from ugl.models.devices import best_device
from ugl.runtime.storage import atomic_write
from ugl.schema.errors import UglError
from ugl.schema.results import ModelResult

CHECKPOINT_SECONDS = 10.0
VALIDATIONS = 5
CURVE_POINTS = 30
WEIGHT_DECAY = 0.05
MAX_GRADIENT_NORM = 5.0
WARMUP_SHARE = 0.05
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

    def rate_share(self, step: int) -> float:
        return min((step + 1) / (1 + WARMUP_SHARE * self.steps), 1 - step / self.steps)

    def as_far_as(self, share: float) -> Plan:
        """A shorter plan that learns as much as this one has by that share of its steps, and still ends at rest."""
        return replace(self, steps=max(round(self.steps * share * (2 - share)), 1))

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


@dataclass(frozen=True)
class _State:
    """All that a resumed run needs to end exactly like a whole one."""

    model: nn.Module
    optimiser: torch.optim.Optimizer
    best: dict[str, Tensor]

    def save(self, path: Path, progress: Progress) -> None:
        parts = {"model": self.model.state_dict(), "best": self.best} | self.optimiser.state_dict()["state"]
        tensors = {f"{part}/{name}": value for part, values in parts.items() for name, value in values.items()}
        with atomic_write(path) as draft:
            save_file(tensors, draft, {"progress": json.dumps(asdict(progress))})

    def load(self, path: Path) -> Progress:
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, value in load_file(path).items():
            part, _, name = key.partition("/")
            parts[part][name] = value
        self.model.load_state_dict(parts.pop("model"))
        self.best.update(parts.pop("best", {}))
        moments = {int(parameter): values for parameter, values in parts.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        with safe_open(path, "pt") as file:
            stored = json.loads(file.metadata()["progress"])
        return Progress(stored["step"], stored["losses"], [tuple(point) for point in stored["valid_auc"]])


def train(job: Job, plan: Plan, worker: Worker | None = None) -> Progress:
    """Minimise the loss with AdamW, at a learning rate that warms up and then falls linearly.

    A step's randomness comes from the seed and its number alone, so a resumed run ends exactly like a whole one.
    """
    worker = worker or Worker()
    model = job.model.to(best_device())
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(trainable, plan.learning_rate, (0.9, 0.99), weight_decay=WEIGHT_DECAY, fused=True)
    state = _State(model, optimiser, best={})
    path = plan.checkpoint
    progress = state.load(path) if path and path.exists() else Progress()
    first_step = progress.step
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda done: plan.rate_share(first_step + done))

    checks = {math.ceil(plan.steps * (part + 1) / VALIDATIONS) for part in range(VALIDATIONS)}
    loss_at = worker.wrap(job)
    unread = []
    saved = time.monotonic()
    for step in tqdm(
        range(first_step, plan.steps), plan.name, plan.steps, leave=False, disable=None, initial=first_step
    ):
        if not model.training:
            model.train()
        loss = loss_at(step, _seeded(plan.seed, step, worker.rank), worker.part)
        _update(optimiser, loss, job.trained_at(step) if job.trained_at else trainable, worker)
        schedule.step()
        unread.append(loss.detach())
        if (step + 1) % READ_EVERY and step + 1 not in checks:
            continue
        progress.record(worker.mean(torch.stack(unread)).tolist(), plan.name)
        unread.clear()
        if job.validate and progress.step in checks:
            progress.valid_auc.append((progress.step, job.validate()))
            if progress.best_step == progress.step:
                state.best.update({name: value.clone() for name, value in model.state_dict().items()})
        if path and (time.monotonic() - saved > CHECKPOINT_SECONDS or progress.step == plan.steps):
            state.save(path, progress)
            worker.keep(path)
            saved = time.monotonic()
    if state.best:
        model.load_state_dict(state.best)
    if not all(value.isfinite().all() for value in model.state_dict().values()):
        raise DivergedError(f"The weights of {plan.name} are not finite. Lower its learning_rate.")
    return progress


def _seeded(seed: int, step: int, rank: int) -> np.random.Generator:
    """All workers draw the same batch, and each its own dropout."""
    rng = np.random.default_rng([seed, step])
    own_seed = int(rng.integers(2**62)) + rank
    torch.default_generator.manual_seed(own_seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(own_seed)
    return rng


def _update(optimiser: torch.optim.Optimizer, loss: Tensor, trained: list[nn.Parameter], worker: Worker) -> None:
    """The optimiser leaves a parameter without a gradient alone."""
    loss.backward(inputs=trained if worker.workers == 1 else None)  # DDP waits for every gradient
    for resting in set(optimiser.param_groups[0]["params"]).difference(trained):
        resting.grad = None
    nn.utils.clip_grad_norm_(trained, MAX_GRADIENT_NORM)
    optimiser.step()
    optimiser.zero_grad()
