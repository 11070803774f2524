"""Scores for people to read: `evaluate`, `compare` and the report in each bundle."""
