"""Judges a task's models on its test rows, decides on its scorer's promotion and writes the report."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.encoding.bundle import BundleInfo
from ugl.evaluation.label_sketch import LabelSketch
from ugl.evaluation.metrics import total_ratio
from ugl.evaluation.promotion import Champion, decide
from ugl.evaluation.report.page import caveats, render_report
from ugl.evaluation.scoreboard import Scoreboard
from ugl.integrations.mlflow.registry import Registry
from ugl.schema.errors import InputError
from ugl.schema.evaluation import SCORER, EncoderEvaluation, Evaluation, TopItemsEvaluation
from ugl.schema.models import Model
from ugl.schema.results import ModelResult, Results
from ugl.schema.validation import Validation
from ugl.scoring.members import Fitted


def evaluate(
    data: Dataset,
    config: Config,
    validation: Path,
    chosen: Path | None,
    judgement: Path | None,
    fitted: list[Path],
    out: Path,
    top_items: Path | None = None,
) -> None:
    """`fitted` are the outputs of the stages that fit the task's models, the scorer among them."""
    is_own = data.manifest.encoder is None
    board = _scoreboard(data, config, Results.read(chosen).models if chosen and is_own else [], Fitted.within(*fitted))
    models = board.metrics()
    task = data.task.definition
    evaluation = Evaluation(
        task=data.task.name,
        winner=str(board.scorer.winner),
        encoder=EncoderEvaluation.read(judgement) if judgement and is_own else None,
        models=models,
        comparisons=list(board.comparisons()),
        decision=decide(
            models[0].test_interval,
            task,
            _meet_champion(data, board),
            config.promotion,
            data.manifest.missing,
            models[0].test_user_interval,
            models[0].test_total_ratio,
        ),
        roc=board.roc(SCORER),
        calibration=board.calibration_sentence(task.kind != "sampled_clicks"),
        deciles=board.calibration(SCORER),
        top_items=TopItemsEvaluation.read(top_items)
        if top_items and (top_items / TopItemsEvaluation.file_name).exists()
        else None,
        caveats=caveats(task, board.rivals),
    )
    evaluation.write(out)
    Results(models=[board.scorer, *board.rivals]).write(out)
    report = render_report(evaluation, board, data, Validation.read(validation))
    (out / "report.html").write_text(report, encoding="utf-8")


def _scoreboard(data: Dataset, config: Config, candidates: list[ModelResult], fitted: list[Fitted]) -> Scoreboard:
    is_test = pc.equal(data.labels["split"], "test").to_numpy()
    results = {candidate.name: candidate for candidate in candidates}
    scores = {}
    for model in fitted:
        result = model.result
        if pretrained := results.get(result.name):
            kept = pretrained.model_dump(include={"probe_auc", "side_task_auc", "notes", "started"})
            result = result.model_copy(update=kept | {"curves": pretrained.curves | result.curves})
        results[result.name] = result
        if model.has_scores:
            scores[result.name] = model.scores[is_test]
    scorer = results.pop(SCORER)
    return Scoreboard(data.labels.filter(is_test), scores, scorer, list(results.values()), config, data.task.definition)


def _meet_champion(data: Dataset, board: Scoreboard) -> Champion | None:
    """Scores with the champion the test rows that it was not fitted on."""
    registry = Registry()
    model = Model(data.task.name)
    if (version := registry.champion(model)) is None:
        return None
    try:
        bundle = registry.bundle(model, version)
        info = BundleInfo.read(bundle)
        unseen = pc.greater_equal(board.rows["ts"], info.cutoff).to_numpy()
        agreement = None
        if LabelSketch.file_name in info.files:
            agreement = LabelSketch.read(bundle).agreement(LabelSketch.of(data.labels, most_periods=None))
        champion = Champion(version, info.task, label_agreement=agreement, is_older=info.cutoff < data.task.test_start)
        if info.task != data.task.definition or not unseen.any():
            return champion

        from ugl.scoring.scorer import Scorer  # loads torch, which a first run does not need

        rows = board.rows.filter(unseen).drop_columns(["label", "split"])
        score = Scorer.load(bundle).score(
            data.log, rows, data.item_attributes, data.users, board.config.serving, as_tested=True
        )
    except InputError as error:
        return Champion(version, problem=str(error).rstrip("."))
    found: dict[str, Any] = board.against(score, unseen)
    if info.task.is_amount:
        found["total_ratio"] = total_ratio(board.y[unseen], score)
    return replace(champion, unseen_rows=len(rows), **found)
