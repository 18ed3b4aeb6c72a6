"""The tables, records, errors and units of time that every layer shares."""
