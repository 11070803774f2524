"""An example of a reader of the events."""
