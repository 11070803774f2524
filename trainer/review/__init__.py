"""Finding the documents that a person should label, and writing them to a workbook."""
