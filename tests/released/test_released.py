"""A scorer that ugl 0.1.0 fitted on the simulator's log, beside what that release computed with it."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from ugl.data.tables import read_events
from ugl.scoring.scorer import Scorer

FOLDER = Path(__file__).with_name("format-1")


def test_a_bundle_of_format_1_gives_the_scores_and_vectors_that_it_gave():
    scorer, events = Scorer.load(FOLDER / "scorer"), read_events(FOLDER / "events.parquet")
    rows, vectors = (pq.read_table(FOLDER / f"{name}.parquet") for name in ("scores", "vectors"))
    assert scorer.info.format_version == 1 and set(scorer.members) == {"encoder", "adfm", "trees", "forecast"}
    assert scorer.score(events, rows.drop_columns("score")) == pytest.approx(rows["score"].to_numpy(), abs=1e-5)
    embedded = scorer.encoder.embed(events, scorer.info.cutoff)
    assert embedded["user_id"] == vectors["user_id"]
    np.testing.assert_allclose(embedded["embedding"].to_pylist(), vectors["embedding"].to_pylist(), atol=1e-4)
