"""Files of documents, read as the records that a topic would hold."""
