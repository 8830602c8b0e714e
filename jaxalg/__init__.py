"""Exact algebra as pure, jittable JAX functions, with the same bits on CPU and GPU.

- `gf2`: linear algebra on bit matrices
- `codes`: logical operators, bounds on the distance, and decoding
- `steenrod`: the mod 2 Steenrod algebra in the Milnor basis
- `ext`: its modules, their minimal resolutions, and Adams charts
- `stark`: STARK proofs over Goldilocks, KoalaBear and BabyBear, and their steps
- `combinatorics`: subsets, permutations, tuples and sparse vectors from their ranks
- `lattice`: Babai's nearest plane, and a search for sparse guesses
- `sparse`: Cholesky, LDL and LU of sparse matrices, in floats that each device rounds

`python -m jaxalg` takes a tour of them.
"""

from jaxalg import codes, combinatorics, ext, gf2, lattice, sparse, stark, steenrod, testing
from jaxalg._backend import implementation, keep_programs
from jaxalg._pickles.current import pickle_by_name
from jaxalg._pickles.current import unpickle as unpickle
from jaxalg._pickles.released import provide_released_names

pickle_by_name()
provide_released_names()

__version__ = "0.2.0"

__all__ = [
    "codes",
    "combinatorics",
    "ext",
    "gf2",
    "implementation",
    "keep_programs",
    "lattice",
    "sparse",
    "stark",
    "steenrod",
    "testing",
]
