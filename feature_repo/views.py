"""What ugl declares to Feast.

Each online load is a feature view of its own that is never written to again. The services are pointers
to those views, so moving one changes every user's values at once.
"""

from datetime import datetime, timedelta

import pyarrow as pa
from feast import Entity, FeatureService, FeatureView, Field, FileSource, ValueType
from feast.data_format import ParquetFormat
from feast.data_source import DataSource
from feast.types import Array, FeastType, Float32, Float64, Int64, String, UnixTimestamp

from ugl.feature_repo.fields import FIELDS, FORMAT_TAG, FORMAT_VERSION, KEY, SCORE_FIELDS, TIME_FIELD, check_format
from ugl.schema.tables import TIME, VECTOR

STABLE_SERVICE = "user_profile"
TASK_TAG = "task"
_FEAST_TYPES: dict[pa.DataType, FeastType] = {
    TIME: UnixTimestamp,
    VECTOR: Array(Float32),
    pa.int64(): Int64,
    pa.float64(): Float64,
    pa.string(): String,
}


def user_entity() -> Entity:
    return Entity(name="user", join_keys=[KEY], value_type=ValueType.STRING, description="A user; the ID is text")


def profile_view(name: str, version: int, as_of: datetime, folder: str, ttl: timedelta, owner: str) -> FeatureView:
    return _view(
        name, FIELDS, {"encoder_version": str(version)}, f"encoder version {version}", as_of, folder, ttl, owner
    )


def score_view(
    name: str, task: str, version: int, as_of: datetime, folder: str, ttl: timedelta, owner: str
) -> FeatureView:
    tags = {TASK_TAG: task, "scorer_version": str(version)}
    return _view(name, SCORE_FIELDS, tags, f"version {version} of the task {task}", as_of, folder, ttl, owner)


def _view(
    name: str,
    fields: dict[str, tuple[pa.DataType, str]],
    tags: dict[str, str],
    model: str,
    as_of: datetime,
    folder: str,
    ttl: timedelta,
    owner: str,
) -> FeatureView:
    """Online it holds the snapshot at `as_of`; offline, all of the version's snapshots, which are in `folder`."""
    tags = {FORMAT_TAG: str(FORMAT_VERSION), **tags}
    source = FileSource(
        name=f"{name}_snapshots",
        # In a bucket DuckDB needs the pattern; on a disk `feast apply` would warn that no such file exists.
        path=f"{folder}/*.parquet" if "://" in folder else folder,
        file_format=ParquetFormat(),
        timestamp_field=TIME_FIELD,
        description=f"Snapshots made with {model}",
        owner=owner,
        tags=tags,
    )
    return FeatureView(
        name=name,
        entities=[user_entity()],
        schema=[
            Field(name=KEY, dtype=String),
            *(Field(name=key, dtype=_FEAST_TYPES[kind], description=text) for key, (kind, text) in fields.items()),
        ],
        source=source,
        ttl=ttl,
        description=f"One load of {model}. Read it through a feature service: the next replaces it",
        owner=owner,
        tags=tags | {"as_of": as_of.isoformat()},
    )


def score_name(task: str) -> str:
    return f"user_score_{task}"


def score_service(task: str, view: FeatureView) -> FeatureService:
    tags = {key: view.tags[key] for key in (FORMAT_TAG, TASK_TAG, "scorer_version", "as_of")}
    description = f"Each user's score from the champion of the task {task}"
    return FeatureService(name=score_name(task), features=[view], description=description, owner=view.owner, tags=tags)


def task_of(published: FeatureView | FeatureService) -> str | None:
    """None for profiles."""
    return published.tags.get(TASK_TAG)


def pinned_name(version: int) -> str:
    return f"{STABLE_SERVICE}_v{version}"


def profile_service(name: str, view: FeatureView, **tags: str) -> FeatureService:
    encoder = "the champion encoder" if name == STABLE_SERVICE else f"encoder version {version_of(view)}"
    description = f"Each user's lifecycle features, and vector from {encoder}"
    tags |= {key: view.tags[key] for key in (FORMAT_TAG, "encoder_version", "as_of")}
    return FeatureService(name=name, features=[view], description=description, owner=view.owner, tags=tags)


def version_of(published: FeatureView | FeatureService) -> int:
    return int(published.tags["scorer_version" if task_of(published) else "encoder_version"])


def published_as_of(published: FeatureView | FeatureService) -> datetime:
    return datetime.fromisoformat(published.tags["as_of"])


def field_names(view: FeatureView) -> list[str]:
    return list(SCORE_FIELDS if task_of(view) else FIELDS)


def ttl_of(view: FeatureView) -> timedelta:
    assert view.ttl, "ugl sets one on each of its views"
    return view.ttl


def view_name(service: FeatureService) -> str:
    return service.feature_view_projections[0].name


def is_ours(published: FeatureView | FeatureService | DataSource) -> bool:
    if FORMAT_TAG in published.tags:
        check_format(int(published.tags[FORMAT_TAG]), f"{published.name} in Feast's registry")
    return FORMAT_TAG in published.tags
