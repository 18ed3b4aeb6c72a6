"""The networks and their stored form."""
