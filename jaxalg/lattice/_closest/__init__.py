"""Closest vectors, by enumeration and by a beam. Each target takes a warp."""
