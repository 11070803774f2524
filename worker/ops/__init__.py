"""What an operator sees of the process: logs, signals and memory."""
