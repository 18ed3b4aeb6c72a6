"""Snapshot rows as the Protobuf messages that Feast's online stores take, built a column at a time."""

import pyarrow as pa
import pyarrow.compute as pc
from feast.protos.feast.types.EntityKey_pb2 import EntityKey
from feast.protos.feast.types.Value_pb2 import FloatList, Value

from ugl.feature_repo.fields import KEY, TIME_FIELD
from ugl.schema.tables import TIME, VECTOR

_PROTO_FIELDS = {pa.int64(): "int64_val", pa.float64(): "double_val", pa.string(): "string_val"}


def entity_keys(users: list[str]) -> list[EntityKey]:
    return [EntityKey(join_keys=[KEY], entity_values=[Value(string_val=user)]) for user in users]


def encode(batch: pa.RecordBatch) -> tuple[list[EntityKey], list[dict[str, Value]]]:
    # In the order of SQLite's index, which then only appends.
    names = sorted(set(batch.schema.names) - {KEY, TIME_FIELD})
    columns = [_vectors(batch[name]) if batch[name].type == VECTOR else _scalars(batch[name]) for name in names]
    rows = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    return entity_keys(batch[KEY].to_pylist()), rows


def _scalars(column: pa.Array) -> list[Value]:
    """Builds each distinct value once; most columns have few."""
    coded = pc.dictionary_encode(column, null_encoding="encode")
    if column.type == TIME:
        distinct = [Value(unix_timestamp_val=int(time.timestamp())) for time in coded.dictionary.to_pylist()]
    else:
        field = _PROTO_FIELDS[column.type]
        distinct = [Value(**{field: value}) for value in coded.dictionary.to_pylist()]
    return [distinct[index] for index in coded.indices.to_numpy().tolist()]


def _vectors(column: pa.ListArray) -> list[Value]:
    """Parses each from its bytes, behind the header that Protobuf gives any vector of this width."""
    if column.null_count == len(column):
        return [Value()] * len(column)
    matrix = column.flatten().to_numpy().astype("<f4", copy=False).reshape(len(column), -1)
    header = Value(float_list_val=FloatList(val=matrix[0].tolist())).SerializeToString()[: -matrix[0].nbytes]
    return [Value.FromString(header + vector.tobytes()) for vector in matrix]
