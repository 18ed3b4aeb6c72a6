"""Point-in-time features of a row: counts, popularity, affinity and attributes."""
