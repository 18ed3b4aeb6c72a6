"""Judges every model on the test rows, decides on promotion and writes the report."""

from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.evaluation.promotion import Champion, decide
from ugl.evaluation.report.page import caveats, render_report
from ugl.evaluation.scoreboard import Scoreboard
from ugl.integrations.mlflow.registry import Registry
from ugl.models.bundle import BundleInfo
from ugl.schema.errors import InputError
from ugl.schema.evaluation import SCORER, WITHOUT_PRETRAINING, Evaluation
from ugl.schema.results import ModelResult
from ugl.schema.validation import Validation


def evaluate(dataset: Path, validation: Path, results: list[Path], scorer: Path, config: Config, out: Path) -> None:
    data = Dataset(dataset)
    board = _read_scoreboard(data, results, scorer, config)
    models = board.metrics()
    evaluation = Evaluation(
        winner=str(board.scorer.winner),
        models=models,
        comparisons=list(board.comparisons()),
        decision=decide(models[0].test_interval, data.manifest.task, _meet_champion(data, board), config.promotion),
        roc=board.roc(SCORER),
        caveats=caveats(data.manifest.task, board.rivals),
    )
    evaluation.write(out)
    report = render_report(evaluation, board, data, Validation.read(validation))
    (out / "report.html").write_text(report, encoding="utf-8")


def _read_scoreboard(data: Dataset, results: list[Path], scorer: Path, config: Config) -> Scoreboard:
    is_test = pc.equal(data.labels["split"], "test")
    rivals = [ModelResult.read(folder) for folder in results]
    folders = {SCORER: scorer} | {rival.name: folder for rival, folder in zip(rivals, results, strict=True)}
    scores: dict[str, np.ndarray] = {}
    for name, folder in folders.items():
        if (folder / "scores.parquet").exists():
            table = pq.read_table(folder / "scores.parquet").filter(is_test)
            scores[name] = table["score"].to_numpy()
            if "without_pretraining" in table.column_names:
                scores[WITHOUT_PRETRAINING] = table["without_pretraining"].to_numpy()
    return Scoreboard(data.labels.filter(is_test), scores, ModelResult.read(scorer), rivals, config)


def _meet_champion(data: Dataset, board: Scoreboard) -> Champion | None:
    """Scores with the champion the test rows that it was not fitted on."""
    registry = Registry()
    if (version := registry.champion()) is None:
        return None
    try:
        bundle = registry.bundle("scorer", version)
        info = BundleInfo.read(bundle)
        unseen = pc.greater_equal(board.rows["ts"], info.cutoff).to_numpy()
        if info.task != data.manifest.task or not unseen.any():
            return Champion(version, info.task)

        from ugl.scoring.scorer import Scorer  # loads torch, which a first run does not need

        rows = board.rows.filter(unseen).drop_columns(["label", "split"])
        score = Scorer.load(bundle).score(data.log, rows, data.items, data.users)
    except InputError as error:
        return Champion(version, problem=str(error).rstrip("."))
    return Champion(version, info.task, unseen_rows=len(rows), difference=board.gain_over(score, unseen))
