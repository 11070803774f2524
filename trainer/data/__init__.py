"""From files of labelled rows to a checked training set for each language."""
