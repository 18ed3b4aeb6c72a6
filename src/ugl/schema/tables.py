"""The canonical tables. IDs are text and times are UTC microseconds, always."""

import pyarrow as pa

TIME = pa.timestamp("us", "UTC")
CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
VECTOR = pa.list_(pa.float32())
SPLITS = ("train", "valid", "test")

# What a log without an action, item or source column holds there.
ONLY_ACTION = "event"
ONLY_ITEM = "item"
NO_SOURCE = ""

EVENTS = pa.schema(
    [("user_id", pa.string()), ("action", pa.string()), ("item_id", pa.string()), ("ts", TIME), ("source", pa.string())]
)
EVENT_TEXT = ("user_id", "action", "item_id", "source")
# Further columns of an event table are its properties, as text, under this prefix and their names in snake case.
PROPERTY = "property:"
# Every other column of a label table is context.
LABEL_COLUMNS = ("user_id", "item_id", "ts", "label", "split")
