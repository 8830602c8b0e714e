"""Running sums of fractions, which are the columns of a lookup."""

import functools
import operator

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, choose, jit, loop, vary_like
from jaxalg._checks import broadcast_batches
from jaxalg.stark._field import (
    Field,
    FieldArray,
    Planes,
    as_field,
    base_of,
    field_of,
    from_planes,
    planes_of,
)
from jaxalg.stark._field.extension import plus, times
from jaxalg.stark._field.planes import broadcast
from jaxalg.stark._types import AnyFieldArray, FieldLike

Fraction = tuple[Planes, Planes]


def logup(numerators: FieldLike, denominators: FieldLike) -> AnyFieldArray:
    """The running sum, row by row, of several fractions in each row.

    Args:
        numerators: a field array or integers, which broadcast against the denominators.
        denominators: shape (fractions, rows). A fraction whose denominator is zero counts as zero.

    Returns:
        Shape (rows,). Each sum includes its own row.

    Raises:
        ValueError: for any other shapes.

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> logup([[6], [-4]], Goldilocks([[1, 2, 3], [2, 2, 2]]))
        Goldilocks([4, 5, 5])

    References:
        U. Haböck, Multivariate lookups based on logarithmic derivatives, ePrint 2022/1530.
    """
    base = base_of(numerators, denominators)
    n, d = as_field("numerators", numerators, base), as_field("denominators", denominators, base)
    if d.ndim != 2 or broadcast_batches(numerators=n.shape, denominators=d.shape) != d.shape:
        raise ValueError(
            f"denominators must have shape (fractions, rows), and numerators one that broadcasts "
            f"to it, not {d.shape} and {n.shape}"
        )
    return _logup(n, d)


@jit()
def _logup(n: FieldArray, d: FieldArray) -> FieldArray:
    """A row's fractions are brought to one denominator, which leaves one division a row."""
    if not d.size:
        return (n * d).sum(axis=0)
    field, fractions = field_of(n, d), broadcast((planes_of(n), planes_of(d)), d.shape)
    sums = choose(_by_rows, _by_threads, fractions, field=field)
    top, bottom = (from_planes(x, field) for x in sums)
    return (top / bottom).cumsum()


def _zero(fractions: Fraction, like: jax.Array) -> Fraction:
    zero, degree = jnp.zeros_like(like), max(map(len, fractions))
    return (zero,) * degree, (zero + 1, *[zero] * (len(fractions[1]) - 1))


def _added(total: Fraction, fraction: Fraction, field: Field) -> Fraction:
    (a, b), (c, d) = total, fraction
    new = plus(times(a, d, field), times(c, b, field), field), times(b, d, field)
    counts = functools.reduce(operator.or_, d) != 0
    return jax.tree.map(functools.partial(lax.select, counts), new, total)


def _by_rows(fractions: Fraction, field: Field) -> Fraction:
    start = vary_like(_zero(fractions, fractions[1][0][0]), fractions)
    return lax.scan(lambda total, x: (_added(total, x, field), None), start, fractions)[0]


def _by_threads(threads: Threads, fractions: Fraction, field: Field) -> Fraction:
    planes, structure = jax.tree.flatten(fractions)
    (count, rows), degree = planes[0].shape, max(map(len, fractions))

    def logup_fractions(i: jax.Array, *refs: Ref) -> None:
        def add_fraction(k: jax.Array, total: Fraction) -> Fraction:
            own = jax.tree.unflatten(structure, [x[k, i] for x in refs[: len(planes)]])
            return _added(total, own, field)

        total = loop(count, add_fraction, _zero(fractions, field.base.constant(0)))
        for ref, x in zip(refs[len(planes) :], jax.tree.leaves(total), strict=True):
            ref[i] = x

    shapes = [jax.ShapeDtypeStruct((rows,), field.base.dtype)] * (degree + len(fractions[1]))
    total = tuple(threads.for_each(rows, logup_fractions, planes, shapes))
    return total[:degree], total[degree:]
