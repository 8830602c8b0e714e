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

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxalg import codes, combinatorics, ext, gf2, lattice, sparse, stark, steenrod, testing
    from jaxalg._backend import implementation, keep_programs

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

_HOMES = {"implementation": "_backend", "keep_programs": "_backend", "unpickle": "_pickles"}


def __getattr__(name: str) -> Any:
    """A family is loaded when it is first used."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"jaxalg.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"jaxalg.{name}")
    raise AttributeError(f"module 'jaxalg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
