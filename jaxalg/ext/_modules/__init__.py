"""Modules over the Steenrod algebra: their kinds, constructions on them, and their files."""
