"""The shared volume, as its readers see it."""
