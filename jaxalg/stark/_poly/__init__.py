"""Polynomials: their domains, the transforms between values and coefficients, and evaluation."""
