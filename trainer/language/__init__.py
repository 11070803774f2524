"""What is known of languages before any training: the detector's table, and stopwords."""
