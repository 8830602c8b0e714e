"""Resolutions in files: the format, and when a long run saves."""
