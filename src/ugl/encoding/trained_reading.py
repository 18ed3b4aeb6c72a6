"""A log is read as the models that will use it were trained."""

from collections.abc import Sequence
from pathlib import Path

from ugl.config.inputs import InputConfig
from ugl.encoding.bundle import BundleInfo
from ugl.encoding.vocabulary import Vocabulary
from ugl.schema.tables import ONLY_ACTION, ONLY_ITEM


def trained_reading(bundles: Sequence[Path], given: InputConfig | None = None) -> InputConfig:
    """With the first bundle's settings, but for those `given`, and the columns that any of them reads."""
    infos = list(map(BundleInfo.read, bundles))
    vocabularies = list(map(Vocabulary.read, bundles))
    unused = {
        "action": all(each.actions == [ONLY_ACTION] for each in vocabularies),
        "item_id": all(each.items == [ONLY_ITEM] for each in vocabularies),
    }
    config = (given or InputConfig()).over(infos[0].config.input)
    summed = {info.config.task.property for info in infos if info.task and info.config.task.property}
    config = config.with_properties(sorted({name for info in infos for name in info.properties} | summed))
    return config.without_columns(name for name, is_unused in unused.items() if is_unused)
