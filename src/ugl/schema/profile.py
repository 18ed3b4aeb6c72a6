"""The named lifecycle features."""

import pyarrow as pa

STAGES = ("new", "active", "cooling", "silent", "returned")

PROFILE_FIELDS: dict[str, tuple[pa.DataType, str]] = {
    "days_since_last_seen": (pa.float64(), "Days from the user's last event to the as-of time"),
    "tenure_days": (pa.float64(), "Days from the user's first event to the as-of time"),
    "events_total": (pa.int64(), "All events before the as-of time"),
    "events_7d": (pa.int64(), "Events in the last 7 days"),
    "events_30d": (pa.int64(), "Events in the last 30 days"),
    "active_days_7d": (pa.int64(), "Of the last 7 spans of 24 hours, those with an event"),
    "active_days_30d": (pa.int64(), "Of the last 30 spans of 24 hours, those with an event"),
    "items_active": (pa.int64(), "Items with an action that the user has not lost"),
    "items_lost": (pa.int64(), "Items on which the user has lost every action"),
    "top_item": (pa.string(), "The item with the most events; of equals, the one used last"),
    "stage": (pa.string(), "Lifecycle stage: " + ", ".join(STAGES)),
}
