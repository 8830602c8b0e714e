"""Names for what a type checker cannot follow, so that a reader still knows what is meant."""

from typing import Any, TypeAlias

Array: TypeAlias = Any  # of NumPy or JAX, as in tables that the host fills and a device reads
ArrayLike: TypeAlias = Any  # what users pass for one: also numbers and nested lists
MatrixLike: TypeAlias = Any  # the same for a matrix, which may be sparse or packed
SciPyMatrix: TypeAlias = Any  # a sparse array in one of its formats
Integer: TypeAlias = Any  # a Python one or a traced one, or an array that stands for many
Tree: TypeAlias = Any  # a pytree of arrays, or of refs to them
Carry: TypeAlias = Any  # the state of a loop
