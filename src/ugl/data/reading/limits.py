"""Bounds on input, well above real logs. Past one, reading stops at once."""

ROW_BYTES = 2**20
ROWS = 1_000_000_000
COLUMNS = 2_000
ID_BYTES = 2_048
PROPERTIES = 40
PROPERTY_BYTES = 100
VECTOR_LENGTH = 4_096
DEPTH = 4
JSON_DEPTH = 500
ZIP_FILES = 10_000
HEADER_ROWS = 100
DISTINCT = {"action": 10_000, "source": 10_000, "item_id": 20_000_000, "user_id": 200_000_000}
FIRST_YEAR = 1980
LAST_YEAR = 2069
# Logs shrink 5 to 30 times when compressed. Up to SMALL_BYTES, a file may unpack to any size.
GROWTH = 500
SMALL_BYTES = 2**28
