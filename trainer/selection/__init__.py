"""Choosing a model by validation, calibrating it, setting when it abstains, and the final fit."""
