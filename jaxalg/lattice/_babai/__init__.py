"""Babai's nearest plane: a quick pass over all targets, and exact corrections for the unsure."""
