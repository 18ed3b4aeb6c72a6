"""Joining the members into one scorer: weights from validation, then a refit on all allowed rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ugl.evaluation.drift import WINDOW, describe_log
from ugl.lifecycle.profile import profiles
from ugl.models.user_encoder import UserEncoder
from ugl.schema.errors import UglError
from ugl.schema.results import ModelResult
from ugl.schema.time import instant, micros
from ugl.scoring.blend import Blend
from ugl.scoring.fold import Fold
from ugl.scoring.networks import NeuralMember
from ugl.scoring.scorer import Member, Scorer
from ugl.scoring.trees import Forest
from ugl.training.pretraining import pretrain_encoder


@dataclass(frozen=True)
class Entry:
    """A model as fitted before the validation rows, with its logits aligned with the labels."""

    result: ModelResult
    logits: np.ndarray


class Assembly:
    """Refits each model at most once, however many blends use it."""

    def __init__(self, final: Fold, winner: ModelResult) -> None:
        self.fold = final
        self.winner = winner
        self._members: dict[str, Member | None] = {}

    def _pretrained(self, name: str) -> UserEncoder:
        fold = self.fold
        return pretrain_encoder(fold.past, fold.cutoff, fold.data.items, fold.config, name, None, fold.checkpoints)[0]

    @cached_property
    def encoder(self) -> UserEncoder:
        fold = self.fold
        winner = self._member(self.winner)
        assert isinstance(winner, NeuralMember)
        stages = profiles(fold.past, fold.past.everyone(fold.cutoff), fold.config.lifecycle)
        lately = np.count_nonzero(fold.past.ts >= micros(instant(fold.cutoff) - WINDOW))
        reference = describe_log(lately / fold.data.manifest.population_share, stages)
        info = winner.encoder.info.model_copy(update={"task": fold.data.manifest.task, "reference": reference})
        return replace(winner.shared_encoder, info=info)

    def _member(self, result: ModelResult) -> Member | None:
        if result.name not in self._members:
            member: Member | None
            if result.role == "encoder":
                member = NeuralMember.fit("encoder", self._pretrained(result.name), self.fold, result)[0]
            elif result.name == "adfm":
                member = NeuralMember.fit("adfm", self.encoder, self.fold, result)[0]
            else:
                member = Forest.fit(self.fold, result)[0]
            self._members[result.name] = member
        return self._members[result.name]

    def scorer(self, entries: dict[str, Entry]) -> tuple[Scorer, np.ndarray]:
        """The refitted scorer, and logits for the held-out rows that none of its parts was fitted on."""
        fold = self.fold
        members = {name: member for name, entry in entries.items() if (member := self._member(entry.result))}
        if not members:
            raise UglError("No member of the scorer could be fitted. Add `encoder` or `trees` to scorer.members.")
        blend = Blend.fit({name: entries[name].logits[fold.valid] for name in members}, fold.y[fold.valid])
        logits = blend({name: entries[name].logits for name in members})
        refitted = blend({name: member.held_out_logits(fold) for name, member in members.items()})
        logits = np.where(fold.fitted, logits, refitted)
        state = population.state() if (population := fold.features.population) else None
        return Scorer(self.encoder, fold.spec, state, fold.data.users, members, blend), logits
