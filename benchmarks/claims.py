"""The three papers' claims, one change at a time. No model here sees the user's counts, or is refitted."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from experiments import Figures, has_items, ingested, main, test_auc

from ugl.config import Config
from ugl.config.inputs import LogTask
from ugl.data.log import EventLog
from ugl.data.span import default_as_of, log_start
from ugl.data.tasks.clock import Clock, Period
from ugl.data.tasks.derived import derive_labels
from ugl.evaluation.probe import probe
from ugl.models.user_encoder import UserEncoder
from ugl.schema.results import ModelResult
from ugl.schema.time import micros
from ugl.scoring.fold import Fold
from ugl.scoring.networks import NeuralMember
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


def _fold(like: Fold, **settings: Any) -> Fold:
    """The counts do not depend on the settings that are varied here, so they are computed once."""
    fold = Fold(like.data, Config(seed=like.config.seed, pretrain=PRETRAIN, **settings))
    fold.log = like.log
    fold.features = like.features
    fold.examples = like.examples
    return fold


def _pretrained(fold: Fold, name: str) -> UserEncoder:
    return pretrain_encoder(fold.log, fold.cutoff, fold.data.items, fold.config, name)[0]


def _logits(member: str, encoder: UserEncoder, fold: Fold) -> np.ndarray:
    return NeuralMember.fit(member, encoder, fold, ModelResult(name=member, role="encoder"))[0].held_out_logits(fold)


def _both(row: str, fold: Fold, logits: np.ndarray) -> Figures:
    """Defaults are set from the validation figures, never from the test's."""
    return {row: test_auc(fold.data, logits), f"{row} (validation)": fold.valid_auc(logits[fold.valid])}


def tokens(task: Path, seed: int, scratch: Path) -> Figures:
    """UGL: raw events, then aggregation, then negative feedback; and IPM against uniform masking at an equal rate."""
    base = Fold(ingested(task, scratch), Config(seed=seed))
    figures: Figures = {}
    for row, style, objective in (
        ("raw events", "events", "ugl"),
        ("+ aggregation", "runs", "ugl"),
        ("+ lost and silence, IPM", "lifecycle", "ugl"),
        ("the same, uniform masking", "lifecycle", "bert4rec"),
    ):
        fold = _fold(base, encoder={"tokens": style}, finetune={"counts": False})
        logits = _logits("encoder", _pretrained(fold, objective), fold)
        figures |= _both(row, fold, logits)
        if style == "lifecycle" and has_items(task):
            events = np.bincount(fold.past.item, minlength=len(fold.log.items))
            ranked = np.sort(events)[::-1]
            least_in_head = ranked[ranked.cumsum().searchsorted(HEAD_SHARE * ranked.sum())]
            figures[f"{row}: tail items"] = test_auc(fold.data, logits, events[fold.examples.rows.item] < least_in_head)
    return figures


def objectives(task: Path, seed: int, scratch: Path) -> Figures:
    """MSDP against its rivals, frozen, on churn and most-used category at each horizon that the log allows."""
    data = ingested(task, scratch)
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
        judged = {key: probe(encoder, data.read_events(), rows) for key, rows in labels.items()}
        figures[name] = fmean(test for _, test in judged.values())
        figures[f"{name} (validation)"] = fmean(valid for valid, _ in judged.values())
        figures |= {f"{name}: {kind} in {days} days": test for (kind, days), (_, test) in judged.items()}
    return figures


def adfm(task: Path, seed: int, scratch: Path) -> Figures:
    """ADFM alone, built up part by part, and its selector against keeping the latest or random groups."""
    if not has_items(task):
        return {}
    base = Fold(ingested(task, scratch), Config(seed=seed))
    encoder = _pretrained(_fold(base), "ugl+msdp")
    figures = {}
    for row, settings in {
        "pooled": {"aggregate": False, "selection": "none"},
        "+ aggregation": {"selection": "none"},
        "+ selection": {"adversary": 0},
        "+ adversary": {},
        "latest k": {"selection": "latest"},
        "random k": {"selection": "random"},
    }.items():
        fold = _fold(base, adfm={"counts": False, **settings})
        info = encoder.info.model_copy(update={"config": fold.config})
        figures |= _both(row, fold, _logits("adfm", replace(encoder, info=info), fold))
    return figures


if __name__ == "__main__":
    main(__doc__, {"tokens": tokens, "objectives": objectives, "adfm": adfm})
