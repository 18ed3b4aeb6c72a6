"""Bounds on input, well above real logs. Past one, reading stops at once."""

ROW_BYTES = 2**20
COLUMNS = 2_000
ID_BYTES = 2_048
HEADER_ROWS = 100
RAGGED_ROWS = 1_000_000
DISTINCT = {"action": 10_000, "source": 1_000, "item_id": 20_000_000, "user_id": 200_000_000}
FIRST_YEAR, LAST_YEAR = 1980, 2069


def unpacked_bytes(stored: int) -> int:
    """How large a compressed file may grow. Logs shrink 5 to 30 times."""
    return max(2**28, 200 * stored)
