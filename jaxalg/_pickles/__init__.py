"""Pickles: those that we write, which name no file, and those of 0.1.0, which do."""
