import logging
from pathlib import Path

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.schema.results import ModelResult
from ugl.scoring.fold import Fold
from ugl.scoring.trees import Forest

logger = logging.getLogger(__name__)


def baselines(dataset: Path, config: Config, out: Path) -> None:
    """Point-in-time counts with boosted trees."""
    fold = Fold(Dataset(dataset), config)
    for note in fold.notes:
        logger.warning(note)
    forest, result = Forest.fit(fold, ModelResult(name="trees", role="baseline"))
    assert forest
    fold.report(out, result, forest.held_out_logits(fold))
