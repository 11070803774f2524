"""What an operator sees of the process: metrics, probes, the shadow, logs, signals, pace and memory."""
