"""What learns from the features."""
