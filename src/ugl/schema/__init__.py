"""Names, formats and errors that every layer shares."""
