"""Judges the new encoder frozen, on the log after its cutoff, and decides whether it replaces the champion."""

from pathlib import Path

import numpy as np

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.data.log import EventLog, Rows
from ugl.encoding.user_encoder import UserEncoder
from ugl.evaluation.controls import counts_and_svd
from ugl.evaluation.encoder_promotion import ChampionEncoder, NewEncoder, decide_encoder
from ugl.evaluation.probes import Probes, Scores, effective_rank
from ugl.integrations.mlflow.registry import Registry
from ugl.runtime.digest import digest
from ugl.schema.errors import InputError
from ugl.schema.evaluation import EncoderEvaluation, ProbeMetrics
from ugl.schema.models import ENCODER
from ugl.schema.time import micros
from ugl.steps.encoders import FINAL

RANK_USERS = 5_000
FEWEST_RANK_USERS = 20


def judge(data: Dataset, config: Config, chosen: Path, out: Path) -> None:
    trial = _Trial(data, config, chosen / FINAL)
    info = trial.encoder.info
    rank = trial.effective_rank()
    decision = decide_encoder(NewEncoder(info.trained, info.simulated, rank), trial.meet_champion(), config.promotion)
    EncoderEvaluation(
        candidate=info.candidate,
        cutoff=info.cutoff,
        effective_rank=rank,
        probes=trial.against_controls(),
        decision=decision,
    ).write(out)


class _Trial:
    def __init__(self, data: Dataset, config: Config, bundle: Path) -> None:
        self.data = data
        self.config = config
        self.sha256 = digest(bundle)
        self.encoder = UserEncoder.load(bundle)
        self.log: EventLog = data.population()
        self.probes = self._probes_after(self.encoder)
        self.scores = self._scores(self.encoder, self.probes) if self.probes else {}

    def effective_rank(self) -> float | None:
        everyone = self.log.everyone(micros(self.data.manifest.as_of))
        rows = everyone[:: len(everyone) // RANK_USERS + 1]
        return effective_rank(self._vectors(self.encoder, rows)) if len(rows) >= FEWEST_RANK_USERS else None

    def against_controls(self) -> list[ProbeMetrics]:
        if not (probes := self.probes):
            return []
        hand_made = counts_and_svd(
            self.log, self.data.items, micros(self.encoder.info.cutoff), probes.rows, probes.window
        )
        controls = {
            "counts + SVD": probes.scores(hand_made),
            "the untrained encoder": self._scores(self.encoder.untrained(), probes),
        }
        gains = probes.gains(self.scores, list(controls.values()), self.config.promotion)
        return [probes.metrics(self.encoder.info.candidate, self.scores)] + [
            probes.metrics(name, scores).model_copy(update={"gain": gain})
            for (name, scores), gain in zip(controls.items(), gains, strict=True)
        ]

    def meet_champion(self) -> ChampionEncoder | None:
        registry = Registry()
        if (version := registry.champion()) is None:
            return None
        try:
            bundle = registry.bundle(ENCODER, version)
            champion = UserEncoder.load(bundle)
            self._vectors(champion, self.log.everyone(micros(self.data.manifest.as_of))[:1])  # it may lack a column
        except InputError as error:
            return ChampionEncoder(version, problem=str(error).rstrip("."))
        if digest(bundle) == self.sha256:
            return ChampionEncoder(version, champion.info.simulated, is_same=True, missing=self.data.manifest.missing)

        is_later = champion.info.cutoff > self.encoder.info.cutoff
        difference = None
        if probes := self._probes_after(champion) if is_later else self.probes:
            own = self._scores(self.encoder, probes) if is_later else self.scores
            [difference] = probes.gains(own, [self._scores(champion, probes)], self.config.promotion)
        return ChampionEncoder(
            version, champion.info.simulated, missing=self.data.manifest.missing, difference=difference
        )

    def _probes_after(self, encoder: UserEncoder) -> Probes | None:
        return Probes.of(self.log, self.data.items, micros(encoder.info.cutoff), micros(self.data.manifest.as_of))

    def _vectors(self, encoder: UserEncoder, rows: Rows) -> np.ndarray:
        return encoder.encode(encoder.coded(self.log), rows)

    def _scores(self, encoder: UserEncoder, probes: Probes) -> Scores:
        return probes.scores(self._vectors(encoder, probes.rows))
