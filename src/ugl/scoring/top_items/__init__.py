"""Each user's top items, over the whole catalogue."""
