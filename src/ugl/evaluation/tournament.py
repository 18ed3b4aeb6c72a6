"""Which encoder wins."""

from collections.abc import Iterable
from statistics import fmean

from ugl.evaluation.encoder_promotion import is_collapsed
from ugl.schema.results import ModelResult


def standing(result: ModelResult) -> float:
    """The probes' mean AUC on the validation period, averaged with that of any side tasks."""
    figures = [figure for figure in (result.probe_auc, *result.side_task_auc.values()) if figure is not None]
    return fmean(figures or [0])


def leader(results: Iterable[ModelResult]) -> ModelResult | None:
    """The candidate that stands highest; of equals, the first. None if all have failed.

    A collapsed one could not be served, so it wins only if all are.
    """
    whole = (result for result in results if not result.failure)
    return max(whole, key=lambda result: (not is_collapsed(result.effective_rank), standing(result)), default=None)
