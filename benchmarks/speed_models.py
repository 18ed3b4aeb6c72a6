"""The speed benchmark's rows that time models. Neither side's imports or first, warming call are counted."""

import math
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
import torch
from experiments import fitted_auc, training_set
from peer_runner import run_peer
from peers.padded_encoder import Histories, PaddedEncoder, training_seconds
from speed_inputs import AS_OF, Bench, Line, count_events
from stopwatch import seconds_of

from ugl.config import Config
from ugl.config.loading import load_config
from ugl.config.presets import PRESETS
from ugl.data.log import EventLog
from ugl.data.tables import read_events
from ugl.encoding.batch import ITEM_FIELD
from ugl.encoding.user_encoder import UserEncoder
from ugl.models.devices import best_device
from ugl.models.encoder import Encoder, TokenInput
from ugl.schema.time import micros
from ugl.scoring.encoded import Encoded
from ugl.scoring.networks import Fit
from ugl.training.pretraining import pretrain_encoder

DIN_BATCH_SIZE = 512
# Tried in turn until one reaches the peer's AUC.
BUDGETS = {
    "one candidate, 75 steps": {"candidates": ["ugl+msdp"], "pretrain": {"steps": 75}, "finetune": {"steps": 75}},
    "one candidate": {"candidates": ["ugl+msdp"]},
    "default": {},
}


def _rates(work: str, size: str, ours: float, peer: str, theirs: float, target: str) -> Line:
    return Line(work, size, f"{ours:,.0f}", f"{peer}: {theirs:,.0f}", f"{ours / theirs:.1f}x", target)


def _pretrained(task: Path, log: EventLog, config: Config, candidate: str) -> UserEncoder:
    return pretrain_encoder(log, micros(AS_OF), pq.read_table(task / "items.parquet"), config, candidate)[0]


def _padded(tokens: TokenInput) -> Histories:
    """Padded to the batch's longest history, not to the longest allowed."""
    codes = tokens.histories.pad(tokens.codes)
    return Histories(codes, tokens.histories.pad(tokens.numbers), ~tokens.histories.mask, codes[..., ITEM_FIELD])


def _pretraining(task: Path, config: Config) -> Line:
    """ugl's time includes its vocabulary, tokens and batches. The peer is handed the same batches, ready."""
    log = EventLog.of(read_events(task / "events.parquet"))
    batches = []

    def record(module: torch.nn.Module, inputs: tuple) -> None:
        if isinstance(module, Encoder):
            batches.append(inputs[0])

    # Seeded, so the timed run draws the very batches that this one records.
    with torch.nn.modules.module.register_module_forward_pre_hook(record):
        codes = _pretrained(task, log, config, "ugl").vocabulary.size
    ours = seconds_of(partial(_pretrained, task, log, config, "ugl"))
    shape = config.encoder
    peer = PaddedEncoder(codes, batches[0].numbers.shape[1], shape.width, shape.layers, shape.heads, shape.dropout)
    theirs = training_seconds(peer, list(map(_padded, batches)), best_device())
    real = sum(len(batch.codes) - len(batch.histories.lengths) for batch in batches)
    size = f"width {shape.width}, layers {shape.layers}, dropout {shape.dropout:g}, up to {shape.max_tokens} tokens"
    target = "3x" if best_device().type == "cuda" else "5x"
    return _rates("pretraining, real tokens a second", size, real / ours, "padded encoder", real / theirs, target)


def pretraining(bench: Bench) -> Iterator[Line]:
    for shapes in bench.each(
        tiny=[(3, {})],
        small=[(150, {})],
        large=[(40, {"layers": 2, "max_tokens": 256}), (40, {"layers": 2, "max_tokens": 256, "dropout": 0.1})],
    ):
        for steps, shape in shapes:
            config = load_config({"pretrain": {"steps": steps}, "encoder": shape})
            yield _pretraining(bench.simulated(300 if steps < 10 else 3000), config)
    if best_device().type == "cuda":
        preset = PRESETS["gpu"]
        config = load_config(preset | {"pretrain": preset["pretrain"] | {"steps": 200}})
        yield _pretraining(bench.simulated(3000), config)


def churn(bench: Bench) -> Iterator[Line]:
    """From the task's files to test scores. A line for each budget tried, so that the misses show too."""
    for task in bench.churn_tasks:
        out = bench.scratch / "churn" / task.name
        figures = run_peer("coles", task, threads=bench.threads)
        goal = figures["CoLES + counts"]
        theirs = figures["with_counts_seconds"]
        fitted_auc(task, load_config("smoke"), out / "warming")
        for name, budget in BUDGETS.items():
            start = time.perf_counter()
            auc = fitted_auc(task, load_config(budget), out / name)
            ours = time.perf_counter() - start
            shown = f"{auc:.4f} in {ours:.0f} s", f"CoLES + counts: {goal:.4f} in {theirs:.0f} s"
            result = f"{theirs / ours:.1f}x" if auc >= goal else "not reached"
            yield Line(f"time to the peer's test AUC: {name}", task.name, *shown, result, "5x")
            if auc >= goal:
                break


def _embedding(task: Path, threads: int) -> Line:
    """ugl starts from the Parquet file, and the peer from sorted and coded events. Training changes neither's speed."""
    events = partial(read_events, task / "events.parquet")
    encoder = _pretrained(task, EventLog.of(events()), Config(summary={"steps": 1}), "history-summary")
    users = len(encoder.embed(events(), AS_OF))
    ours = users / seconds_of(lambda: encoder.embed(events(), AS_OF))
    theirs = run_peer("coles", task, threads=threads, measure="speed")["users_per_second"]
    return _rates("embedding, users a second", f"{users:,} users, {count_events(task)}", ours, "CoLES", theirs, "3x")


def embed(bench: Bench) -> Iterator[Line]:
    for users in bench.each(tiny=300, small=3000, large=60_000):
        yield _embedding(bench.simulated(users), bench.threads)


def _adfm_rates(task: Path, batch_size: int) -> tuple[float, float]:
    """Rows a second of the training steps, and of a whole one-epoch fit. Counts are ready, as they are for DIN.

    The fit also computes each row's user vector, and its rows do not count those of the selector's steps.
    """
    examples = training_set(task, task / f"stages-{batch_size}")
    rows = len(examples.before_test)
    config = load_config({"adfm": {"epochs": 1, "steps": math.ceil(rows / batch_size), "batch_size": batch_size}})
    encoder = _pretrained(task, examples.log, config, "ugl")
    rates = []

    def fit() -> None:
        prepared = Fit(
            "adfm", Encoded(encoder, examples.log, examples.labelled.examples), examples, examples.before_test
        )
        start = time.perf_counter()
        steps = prepared.run().step
        rates.append(rows * steps / config.adfm.steps / (time.perf_counter() - start))

    whole = seconds_of(fit, repeats=2)
    return max(rates), rows / whole


def adfm(bench: Bench) -> Iterator[Line]:
    work = "ADFM training, rows a second"
    for shapes in bench.each(
        tiny=[(100, 50, 1000), (20, 1000, 300)],
        small=[(1000, 50, 10_000), (500, 1000, 5000)],
        large=[(10_000, 50, 40_000), (200, 10_000, 5000)],
    ):
        for users, events_each, rows in shapes:
            task = bench.even_histories(users, events_each, rows)
            size = f"{users:,} histories of {events_each:,} events"
            steps = _adfm_rates(task, DIN_BATCH_SIZE)[0]
            default = _adfm_rates(task, Config().adfm.batch_size)
            ours = {
                f"steps at batch {DIN_BATCH_SIZE}": steps,
                "steps at the default batch": default[0],
                "a whole fit": default[1],
            }
            if events_each == 50:
                theirs = run_peer("din", task, threads=bench.threads, measure="speed")["rows_per_second"]
                yield from (_rates(f"{work}: {how}", size, rate, "DIN", theirs, "2x") for how, rate in ours.items())
            else:
                yield Line(f"{work}: {next(iter(ours))}", size, f"{steps:,.0f}")
