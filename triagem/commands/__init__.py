"""One thin file a command, loaded when it is called."""
