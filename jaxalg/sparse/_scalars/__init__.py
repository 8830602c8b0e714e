"""The numbers that a sweep computes with: real, complex, mirrored for LU, and dual.

A dual number may hold mirrored ones, and either may hold complex ones.
"""

from typing import Any, TypeAlias

Scalar: TypeAlias = Any  # of any of these kinds, which share their operators
Storage: TypeAlias = Any  # a flat array of them, as one array for each part
