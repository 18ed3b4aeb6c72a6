"""The three papers' claims, one change at a time. No model here sees the user's counts, or is refitted."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from experiments import Figures, has_items, main, test_auc, training_set

from ugl.config import Config
from ugl.config.inputs import LogTask
from ugl.data.log import EventLog
from ugl.data.span import default_as_of, log_start
from ugl.data.tasks.clock import Clock, Period
from ugl.data.tasks.derived import derive_labels
from ugl.encoding.user_encoder import UserEncoder
from ugl.evaluation.metrics import auc_or_chance
from ugl.evaluation.side_tasks import side_task_auc
from ugl.schema.time import micros
from ugl.scoring.encoded import Encoded
from ugl.scoring.networks import Fit
from ugl.scoring.training_set import TrainingSet
from ugl.training.pretraining import pretrain_encoder

PRETRAIN = {"steps": 150}  # half the default, for every objective alike
HEAD_SHARE = 0.5  # the most used items, up to this share of events, are the head
HORIZONS = (5, 15, 30, 60, 90)
PROBE_ROWS = 10_000
RIVALS = (
    "scratch",
    "ugl",
    "bert4rec",
    "ptum",
    "userbert",
    "sumn",
    "static-dp",
    "multi-sumn",
    "multi-dp",
    "msdp",
    "ugl+msdp",
)


def _pretrained(rows: TrainingSet, name: str, seed: int, **settings: Any) -> UserEncoder:
    config = Config(seed=seed, pretrain=PRETRAIN, **settings)
    return pretrain_encoder(rows.log, micros(rows.data.task.valid_start), rows.data.items, config, name)[0]


def _fitted(title: str, member: str, encoder: UserEncoder, rows: TrainingSet) -> tuple[Figures, np.ndarray]:
    """With the test logits. Defaults are set from the validation figures, never from the test's."""
    fit = Fit(member, Encoded(encoder, rows.log, rows.labelled.examples), rows, rows.train)
    fit.run(valid=rows.valid)
    logits = fit.logits(rows.test)
    valid_auc = auc_or_chance(rows.y[rows.valid], fit.logits(rows.valid))
    return {title: test_auc(rows.data, logits), f"{title} (validation)": valid_auc}, logits


def tokens(task: Path, seed: int, scratch: Path) -> Figures:
    """UGL: raw events, then aggregation, then negative feedback; and IPM against uniform masking at an equal rate."""
    rows = training_set(task, scratch)
    figures: Figures = {}
    for row, style, objective in (
        ("raw events", "events", "ugl"),
        ("+ aggregation", "runs", "ugl"),
        ("+ lost and silence, IPM", "lifecycle", "ugl"),
        ("the same, uniform masking", "lifecycle", "bert4rec"),
    ):
        encoder = _pretrained(rows, objective, seed, encoder={"tokens": style}, finetune={"counts": False})
        found, logits = _fitted(row, "encoder", encoder, rows)
        figures |= found
        if style == "lifecycle" and has_items(task):
            events = np.bincount(rows.log.before(micros(encoder.info.cutoff)).item, minlength=len(rows.log.items))
            ranked = np.sort(events)[::-1]
            least_in_head = ranked[ranked.cumsum().searchsorted(HEAD_SHARE * ranked.sum())]
            figures[f"{row}: tail items"] = test_auc(
                rows.data, logits, events[rows.labelled.examples.rows.item[rows.test]] < least_in_head
            )
    return figures


def objectives(task: Path, seed: int, scratch: Path) -> Figures:
    """MSDP against its rivals, frozen, on churn and most-used category at each horizon that the log allows."""
    data = training_set(task, scratch).data
    period = Period(log_start(data.read_events()), default_as_of(data.read_events()))
    horizons = [days for days in HORIZONS if 4 * days < period.days]
    clock = Clock.fitting(period, horizons[-1])
    labels = {}
    for kind in ("churn", "category") if data.items else ("churn",):
        for days in horizons:
            wanted = LogTask(kind=kind, horizon_days=days)
            labels[kind, days] = derive_labels(
                data.read_events(), wanted, clock=clock, items=data.items, max_rows=PROBE_ROWS
            ).labels
    own = {"msdp-unregularised": {"prompted_occurrence": 1}}
    config = Config(seed=seed, objectives=own, pretrain=PRETRAIN | {"max_window_days": horizons[-1]})
    log = EventLog.of(data.read_events())
    figures = {}
    for name in (*RIVALS, *own):
        encoder = pretrain_encoder(log, micros(clock.valid_start), data.items, config, name)[0]
        judged = {key: side_task_auc(encoder, data.read_events(), rows) for key, rows in labels.items()}
        figures[name] = fmean(test for _, test in judged.values())
        figures[f"{name} (validation)"] = fmean(valid for valid, _ in judged.values())
        figures |= {f"{name}: {kind} in {days} days": test for (kind, days), (_, test) in judged.items()}
    return figures


def adfm(task: Path, seed: int, scratch: Path) -> Figures:
    """ADFM alone, built up part by part, and its selector against keeping the latest or random groups."""
    if not has_items(task):
        return {}
    rows = training_set(task, scratch)
    encoder = _pretrained(rows, "ugl+msdp", seed)
    figures = {}
    for row, settings in {
        "pooled": {"aggregate": False, "selection": "none"},
        "+ aggregation": {"selection": "none"},
        "+ selection": {"adversary": 0},
        "+ adversary": {},
        "latest k": {"selection": "latest"},
        "random k": {"selection": "random"},
    }.items():
        config = Config(seed=seed, adfm={"counts": False, **settings}).on_encoder(encoder.info.config)
        info = encoder.info.model_copy(update={"config": config})
        figures |= _fitted(row, "adfm", replace(encoder, info=info), rows)[0]
    return figures


if __name__ == "__main__":
    main(__doc__, {"tokens": tokens, "objectives": objectives, "adfm": adfm})
