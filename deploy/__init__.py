"""Tools for running Triagem and what it needs."""
