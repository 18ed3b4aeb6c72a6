"""The run's report: one HTML page that needs no other file, script or network."""

from collections import defaultdict

import jinja2

from ugl.data.dataset import Dataset
from ugl.evaluation.promotion import describe
from ugl.evaluation.report.charts import Axis, LineChart, Points
from ugl.evaluation.report.lifecycles import lifecycles
from ugl.evaluation.scoreboard import Scoreboard
from ugl.evaluation.slices import FEWEST, HEAD_SHARE, slices
from ugl.schema.evaluation import SCORER, SCRATCH, TREES, UNTRAINED_ADFM, WITHOUT_PRETRAINING, Evaluation
from ugl.schema.results import ModelResult, Origin, Task
from ugl.schema.validation import Validation

FIXED_COLOURS = {SCORER: "#2557d6", TREES: "#d97706", SCRATCH: "#7b8494"}
MEANINGS = {
    SCORER: "the blend that is registered",
    SCRATCH: "the same network with no pretraining",
    TREES: "counts + LightGBM",
    "linear": "a log-linear model on the counts",
    "forecast": "trees on an outcome that the log supplies",
    "adfm": "a network that picks the behaviours that matter",
    UNTRAINED_ADFM: "the same with no pretraining",
    WITHOUT_PRETRAINING: "the same blend, on the controls",
}
OTHER_COLOURS = ("#0d9488", "#9333ea", "#db2777", "#65a30d", "#0ea5e9", "#92400e", "#dc2626", "#1e293b")


def caveats(task: Task, results: list[ModelResult]) -> list[str]:
    found = []
    if task.simulated:
        found.append("The log is simulated: these figures show that the pipeline works and are no evidence of quality.")
    if task.kind == "sampled_clicks":
        found.append(
            "The log has no impressions, so clicks are ranked against sampled negatives. "
            "A served score is corrected for that: it is the chance that a click is on this item."
        )
    return found + [f"{result.name} failed: {result.failure}" for result in results if result.failure]


def render_report(evaluation: Evaluation, board: Scoreboard, data: Dataset, validation: Validation) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("ugl.evaluation.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    results = [*board.rivals, board.scorer]
    events = data.read_events()
    gains = [comparison.difference for comparison in evaluation.comparisons]
    aucs = [model.test_interval for model in evaluation.models if model.test_interval]
    calibration = {name: board.calibration(name) for name in board.headliners}
    probability = Axis(0, Axis.around(max(point) for points in calibration.values() for point in points).high)
    roc = {name: [point[:2] for point in board.roc(name)] for name in board.headliners}
    groups = slices(board, data.task, events)
    return templates.get_template("report.html").render(
        evaluation=evaluation,
        board=board,
        manifest=data.manifest,
        task=data.task,
        description=describe(data.task.definition),
        validation=validation,
        results=results,
        colours=_colours([model.name for model in evaluation.models]),
        gain_axis=Axis.around([0, *(end for gain in gains for end in (gain.low, gain.high))], 0.08),
        auc_axis=Axis.around(end for auc in aucs for end in (auc.low, auc.high)),
        roc=LineChart(roc, Axis(0, 1), Axis(0, 1)),
        calibration=LineChart(calibration, probability, probability),
        curves=_curves(results),
        side_tasks=_side_tasks(results),
        slices=[each for each in groups if each.is_large_enough],
        small=[each for each in groups if each.rows and not each.is_large_enough],
        fewest=FEWEST,
        started=Origin.read(data.folder).started,
        shares=_shares(board.scorer),
        meanings={
            model.name: MEANINGS.get(model.name, "a pretrained encoder, fitted to the task")
            for model in evaluation.models
        },
        head_share=HEAD_SHARE,
        lifecycles=lifecycles(events, data.manifest.as_of, board.config.lifecycle),
    )


def _shares(scorer: ModelResult) -> dict[str, float]:
    total = sum(scorer.weights.values())
    return {
        str(scorer.winner) if name == "encoder" else name: weight / total for name, weight in scorer.weights.items()
    }


def _colours(names: list[str]) -> dict[str, str]:
    others = [name for name in names if name not in FIXED_COLOURS and not name.startswith(SCORER)]
    return {name: OTHER_COLOURS[place % len(OTHER_COLOURS)] for place, name in enumerate(others)} | FIXED_COLOURS


def _curves(results: list[ModelResult]) -> dict[tuple[str, str], LineChart]:
    """By title and unit, one chart for each kind of curve, with a line for each model that has it."""
    lines: dict[tuple[str, str], dict[str, Points]] = defaultdict(dict)
    for result in results:
        for curve, points in result.curves.items():
            if points:
                # Boosting rounds and gradient steps do not share an axis.
                unit = "Boosting round" if result.role == "baseline" else "Step"
                lines[curve.replace("_", " ").capitalize().replace("auc", "AUC").replace("gini", "Gini"), unit][
                    result.name
                ] = points
    return {curve: LineChart.fitted(series) for curve, series in lines.items()}


def _side_tasks(results: list[ModelResult]) -> dict[str, list[float | None]]:
    judged = [result.side_task_auc for result in results if result.side_task_auc]
    return {task: [other.get(task) for other in judged] for aucs in judged for task in aucs}
