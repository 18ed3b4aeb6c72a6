"""Which encoder wins."""

from collections.abc import Iterable
from statistics import fmean

from ugl.schema.errors import UglError
from ugl.schema.results import ModelResult


def standing(result: ModelResult) -> float:
    """Validation AUC, averaged over the main task and any side tasks."""
    return fmean([result.valid_auc or 0, *result.side_task_auc.values()])


def choose_winner(results: Iterable[ModelResult]) -> ModelResult:
    """The candidate that stands highest; of equals, the first by name."""
    candidates = sorted((result for result in results if result.role == "encoder"), key=lambda result: result.name)
    finished = [result for result in candidates if not result.failure]
    if not finished:
        raise UglError("Every candidate failed. " + " ".join(f"{each.name}: {each.failure}" for each in candidates))
    return max(finished, key=standing)
