"""Where and on what the code runs: the home, storage, DuckDB and Ray."""
