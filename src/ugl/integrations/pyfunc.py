"""The encoder and the scorer as MLflow pyfunc models that take raw events. Saved as code and data, never pickled."""

import warnings
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.pyfunc import PythonModel, PythonModelContext
from mlflow.types.schema import AnyType, Array, ColSpec, DataType, ParamSchema, ParamSpec, Schema

import ugl
from ugl.data.reading.columns import EVENT_LAYOUT
from ugl.data.tables import parse_time, read_events, read_rows
from ugl.encoding.bundle import BundleInfo
from ugl.encoding.trained_reading import trained_reading
from ugl.evaluation.fitness import check_log, check_rows
from ugl.schema.errors import InputError
from ugl.schema.tables import LABEL_COLUMNS
from ugl.scoring.state import STATE

# The column that tells the scorer's rows from its events.
RECORD = "record"
PARAMETERS = ParamSchema([ParamSpec("as_of", DataType.string, "")])
REQUIREMENTS = "mlflow duckdb filelock lightgbm numba numpy pandas pyarrow pydantic pyyaml safetensors scipy torch tqdm"
# The model carries the library's source, for environments without ugl. An installed ugl comes first.
ENTRY_POINT = """\
import sys
from importlib.util import find_spec
from pathlib import Path

import mlflow

# Even at the end of the path, the copy would hide an editable install.
if not find_spec("ugl"):
    sys.path.append(str(Path(__file__).with_name("ugl.zip")))

from ugl.integrations.pyfunc import {model}

mlflow.models.set_model({model}())
"""


class EncoderModel(PythonModel):
    """Events in; `user_id` and `embedding` out, for each user with an event before the `as_of` parameter."""

    def load_context(self, context: PythonModelContext) -> None:
        from ugl.encoding.user_encoder import UserEncoder

        self.encoder = UserEncoder.load(Path(context.artifacts["encoder"]))
        self.reading = trained_reading([Path(context.artifacts["encoder"])])

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        config = self.reading
        as_of = (params or {}).get("as_of")
        events = read_events(model_input, config)
        check_log(events, self.encoder.vocabulary, self.encoder.info.resolution)
        return self.encoder.embed_log(events, parse_time(as_of, config) if as_of else None).to_pandas()


class ScorerModel(PythonModel):
    """Events and rows in one frame, told apart by `record`; one `score` out for each row, in order."""

    def load_context(self, context: PythonModelContext) -> None:
        from ugl.scoring.scorer import Scorer

        self.scorer = Scorer.load(Path(context.artifacts["scorer"]))
        self.reading = trained_reading([Path(context.artifacts["scorer"])])

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        from ugl.scoring.coverage import check_coverage

        config = self.reading
        record = model_input[RECORD]
        if not record.isin(["event", "row"]).all():
            raise InputError(f"`{RECORD}` must be 'event' for the history or 'row' for what is to be scored.")
        events = model_input[record == "event"].filter(
            ["user_id", "ts", *EVENT_LAYOUT.optional, *self.scorer.info.properties]
        )
        rows = model_input[record == "row"].drop(columns=RECORD)
        log, asked = read_events(events, config), read_rows(rows, config)
        as_of = (params or {}).get("as_of")
        check_log(log, self.scorer.encoder.vocabulary, self.scorer.info.resolution, self.scorer.spec.properties)
        check_rows(log, asked, parse_time(as_of, config) if as_of else None)
        check_coverage(self.scorer, log, asked, self.scorer.info.config.serving)
        return pd.DataFrame({"score": self.scorer.score(log, asked)})


def save_model(kind: str, bundle: Path, label_columns: list[str], out: Path) -> None:
    """`label_columns` tells which context columns the scorer's signature must let through."""
    model = EncoderModel if kind == "encoder" else ScorerModel
    properties = BundleInfo.read(bundle).properties
    entry_point = out.with_name(f"ugl_{kind}.py")
    entry_point.write_text(ENTRY_POINT.format(model=model.__name__), encoding="utf-8")
    # MLflow asks for an input example, but one would be users' data.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        mlflow.pyfunc.save_model(
            str(out),
            python_model=str(entry_point),
            artifacts={kind: str(bundle)} | ({STATE: str(bundle.with_name(STATE))} if kind == "scorer" else {}),
            signature=_encoder_signature(properties)
            if kind == "encoder"
            else _scorer_signature([*label_columns, *properties]),
            # Without local labels such as `+cpu`, which no package index resolves.
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in REQUIREMENTS.split()],
        )
    entry_point.unlink()
    package = Path(ugl.__file__).parent
    with zipfile.ZipFile(out / "ugl.zip", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for source in sorted(package.rglob("*.py")):
            archive.write(source, source.relative_to(package.parent))


def _event_columns() -> list[ColSpec]:
    # `ts` is untyped because MLflow's datetime refuses times with a zone.
    optional = [ColSpec(DataType.string, name, required=False) for name in EVENT_LAYOUT.optional]
    return [ColSpec(DataType.string, "user_id"), ColSpec(AnyType(), "ts"), *optional]


def _untyped(names: list[str]) -> list[ColSpec]:
    return [ColSpec(AnyType(), name, required=False) for name in dict.fromkeys(names)]


def _encoder_signature(properties: list[str]) -> ModelSignature:
    outputs = Schema([ColSpec(DataType.string, "user_id"), ColSpec(Array(DataType.float), "embedding")])
    return ModelSignature(
        Schema([*_event_columns(), *_untyped(properties)]),
        outputs,
        PARAMETERS,
    )


def _scorer_signature(columns: list[str]) -> ModelSignature:
    optional = _untyped([name for name in columns if name not in (*LABEL_COLUMNS, *EVENT_LAYOUT.optional, RECORD)])
    inputs = Schema([ColSpec(DataType.string, RECORD), *_event_columns(), *optional])
    return ModelSignature(inputs, Schema([ColSpec(DataType.double, "score")]), PARAMETERS)
