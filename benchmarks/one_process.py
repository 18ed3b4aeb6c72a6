"""The stages of `ugl run`, called one after another in a single process.

python benchmarks/one_process.py TASK_FOLDER CONFIG OUT_FOLDER
"""

import sys
from pathlib import Path

from ugl.config import Config
from ugl.config.loading import load_config
from ugl.steps.adfm import adfm
from ugl.steps.baselines import baselines
from ugl.steps.finetune import finetune
from ugl.steps.pretrain import pretrain
from ugl.steps.scorer import scorer


def fit(dataset: Path, config: Config, out: Path) -> list[Path]:
    """Every model, and last the scorer in `out/scorer`. Returns the folders of the others."""
    candidates = [out / name for name in config.candidates]
    for name, folder in zip(config.candidates, candidates, strict=True):
        pretrain(dataset, config, name, folder / "pretrained")
        finetune(dataset, config, folder / "pretrained", folder)
    baselines(dataset, config, out / "trees")
    adfm(dataset, config, candidates, out / "adfm")
    results = [*candidates, out / "trees", out / "adfm"]
    scorer(dataset, config, results, out / "scorer")
    return results


def run(task: Path, config: Config, out: Path) -> None:
    from ugl.steps.evaluate import evaluate
    from ugl.steps.features import features
    from ugl.steps.ingest import ingest
    from ugl.steps.preflight import preflight
    from ugl.steps.publish import publish
    from ugl.steps.register import register
    from ugl.steps.validate import validate

    events, labels, items = (str(task / f"{table}.parquet") for table in ("events", "labels", "items"))
    dataset = out / "dataset"
    bundles = out / "scorer"
    preflight()
    ingest([events], labels, items, None, config, dataset)
    validate(dataset, config, out / "validation")
    features(dataset, config, out / "features")
    results = fit(dataset, config, out)
    evaluate(dataset, out / "validation", results, bundles, config, out / "evaluation")
    register(dataset, results, bundles, out / "evaluation", config, out / "registration")
    publish(dataset, out / "features", bundles, out / "registration", config, out / "publication")


if __name__ == "__main__":
    run(Path(sys.argv[1]), load_config(sys.argv[2]), Path(sys.argv[3]))
