import functools
import operator

import numpy as np

from jaxalg.stark._field.scalar import Scalars
from tests.oracles import P

OTHER_ROOT = 7277203076849721926  # Winterfell's and pil2's
EDGES = sorted({(2**k + e) % P for k in (0, 31, 32, 33, 63, 64, 96) for e in (-2, -1, 0, 1)})


def values(x):
    return x.to_numpy().tolist()


def bitwise_table():
    """The 11 columns of 2**20 rows that lambda_vm commits to for its bitwise operations."""
    i = np.arange(2**20)
    x, y, z, h = i & 255, (i >> 8) & 255, i >> 16, i & 65535
    return np.stack(
        [x, y, z, x & y, x | y, x ^ y, x >> 7, h >> 15, i == 0, (h << z) & 65535, h >> (16 - z)]
    )


def random_integers(rng, *shape):
    return rng.integers(0, P, shape, np.uint64).tolist()


def awkward(rng, *shape):
    """Any uint64, half of them next to a carry or to p."""
    edges = np.array([*EDGES, P, P + 1, 2**64 - 1], np.uint64)
    return np.where(
        rng.random(shape) < 0.5, rng.choice(edges, shape), rng.integers(0, 2**64, shape, np.uint64)
    )


def objects(x):
    """A NumPy array of Python integers for a base field, and else of `Element`."""
    if x._field.degree == 1:
        return x.to_numpy().astype(object)[()]
    planes = [np.asarray(plane).astype(object) for plane in x._planes]
    return np.frompyfunc(lambda *own: Element(own, x._field), len(planes), 1)(*planes)


class Element:
    """One of an extension, which NumPy can hold as an object."""

    def __init__(self, coordinates, field):
        self.value = Scalars(np.array(coordinates, object), field)
        self.coordinates = self.value.coordinates.tolist()

    def _apply(self, f, other):
        if isinstance(other, np.ndarray):
            return NotImplemented
        result = f(self.value, other.value if isinstance(other, Element) else int(other))
        return Element(result.coordinates, result.field)

    __add__ = __radd__ = functools.partialmethod(_apply, operator.add)
    __mul__ = __rmul__ = functools.partialmethod(_apply, operator.mul)
    __sub__ = functools.partialmethod(_apply, operator.sub)
    __rsub__ = functools.partialmethod(_apply, lambda x, y: y - x)

    def inverse(self):
        return self._apply(lambda x, _: x.inverse(), 0)

    def __eq__(self, other):
        return not any((self - other).coordinates)
