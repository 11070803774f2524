"""A record's bytes to a document, and labels to an event's bytes. Each format has a codec."""
