from pathlib import Path

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.evaluation.tournament import choose_winner
from ugl.schema.results import ModelResult
from ugl.scoring.assembly import Assembly, Entry
from ugl.scoring.fold import Fold, stored_logits
from ugl.scoring.trees import Forest


def scorer(dataset: Path, config: Config, results: list[Path], out: Path, checkpoints: Path | None = None) -> None:
    """Choose the winner, join it with the other members, refit them all, and write both bundles."""
    data = Dataset(dataset)
    read = [(ModelResult.read(folder), folder) for folder in results]
    winner = choose_winner(result for result, _ in read)
    entries = {r.name: Entry(r, stored_logits(folder)) for r, folder in read if r.valid_auc is not None}
    fold = Fold(data, config)
    notes = fold.notes
    if "forecast" in config.scorer.members:
        forest, result = Forest.fit(fold, ModelResult(name="forecast", role="baseline"))
        notes += result.notes
        if forest:
            entries["forecast"] = Entry(result, forest.held_out_logits(fold))

    def team(encoder: str, members: set[str]) -> dict[str, Entry]:
        offered = {**entries, "encoder": entries[encoder]}
        return {name: offered[name] for name in config.scorer.members if name in members & offered.keys()}

    data.clear_cache()
    fold = Fold(data, config, checkpoints, final=True)
    assembly = Assembly(fold, winner)
    model, logits = assembly.scorer(team(winner.name, set(config.scorer.members)))
    model.encoder.save(out / "encoder")
    model.save(out / "scorer")
    # ADFM reads the pretrained vector and the forecast is self-supervised, so neither can stay.
    plain = team("scratch", {"encoder", "trees"}) if "scratch" in entries else {}
    more = {"without_pretraining": assembly.scorer(plain)[1]} if plain else {}
    result = ModelResult(name="scorer", role="scorer", winner=winner.name, weights=model.blend.weights, notes=notes)
    fold.report(out, result, logits, **more)
