"""Learning from documents without labels, and from the names of the classes."""
