"""Measurements of Triagem beside its peers."""
