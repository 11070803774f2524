"""The demo and its sample, which is model-written and model-labelled."""
