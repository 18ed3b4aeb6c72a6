"""What is served of a user. Reading it does not load Feast."""

import pyarrow as pa

from ugl.schema.errors import InputError
from ugl.schema.profile import PROFILE_FIELDS
from ugl.schema.tables import TIME, VECTOR

KEY = "user_id"
TIME_FIELD = "event_timestamp"
FIELDS: dict[str, tuple[pa.DataType, str]] = {
    "as_of": (TIME, "Only events before this time were used"),
    "encoder_version": (pa.int64(), "The version of ugl-encoder in MLflow. Never mix vectors of two versions"),
    "embedding": (VECTOR, "The user's vector. Null for times before the encoder's training cutoff"),
    **PROFILE_FIELDS,
}
SCORE_FIELDS: dict[str, tuple[pa.DataType, str]] = {
    "as_of": FIELDS["as_of"],
    "scorer_version": (pa.int64(), "The version of the task's scorer in MLflow"),
    "score": (pa.float64(), "A probability, or an amount. Null for a user outside the task's population"),
}
# Marks an object as ugl's.
FORMAT_TAG = "ugl_format"
FORMAT_VERSION = 1


def check_format(found: int, what: str) -> None:
    if found > FORMAT_VERSION:
        raise InputError(f"{what} has format version {found}, and this ugl reads {FORMAT_VERSION}. Upgrade ugl.")
