"""What a recipe makes of a document before it learns: terms, and vectors for them."""
