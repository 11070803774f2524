"""Serving: from a record's bytes to its labelled event."""
