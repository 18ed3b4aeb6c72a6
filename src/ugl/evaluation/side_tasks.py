"""Judging a frozen encoder on a task: its vectors into the MSDP paper's 512-256 network."""

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from ugl.data.log import EventLog
from ugl.data.tasks.splits import TEST, TRAIN, VALID, split_codes
from ugl.encoding.user_encoder import UserEncoder
from ugl.evaluation.metrics import auc, class_auc
from ugl.models.devices import best_device, to_device
from ugl.models.layers import mlp
from ugl.training.loop import Job, Part, Plan, train

BATCH_SIZE = 256


def side_task_auc(encoder: UserEncoder, events: pa.Table, labels: pa.Table) -> tuple[float | None, float | None]:
    """Validation and test AUC on user-level labels, binary or of several classes."""
    config = encoder.info.config
    log = EventLog.of(events, labels)
    split = split_codes(labels)
    y = labels["label"].to_numpy().astype(np.int64)
    torch.manual_seed(config.seed)
    classes = max(y[split != TEST].max() + 1, 2)
    head = mlp(encoder.width, 512, 256, classes).to(best_device())
    vectors = to_device(encoder.encode(encoder.coded(log), log.rows(labels)), best_device())
    fitted = np.flatnonzero(split == TRAIN)

    def loss_at(_: int, rng: np.random.Generator, __: Part) -> Tensor:
        batch = rng.choice(fitted, BATCH_SIZE)
        return torch.nn.functional.cross_entropy(head(vectors[batch]), to_device(y[batch], vectors.device))

    @torch.inference_mode()
    def judge(part: int) -> float | None:
        rows = (split == part) & (y < classes)
        scores = head(vectors[rows]).log_softmax(1).cpu().numpy()
        return auc(y[rows], scores[:, 1]) if classes == 2 else class_auc(y[rows], scores)

    plan = Plan("probing", config.seed, config.finetune.steps // 3 + 1, 0.002)
    train(Job(head, loss_at, lambda: judge(VALID) or 0), plan)
    return judge(VALID), judge(TEST)
