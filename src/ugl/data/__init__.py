"""Users' tables: reading, checking, splitting and indexing."""
