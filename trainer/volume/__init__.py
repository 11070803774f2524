"""What an operator does to the volume: look, verify, roll out, copy and prune."""
