"""Products of elements, singly or many in one launch."""

import itertools
import math
from collections.abc import Iterable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import eager, jit
from jaxalg._bits import pad_to
from jaxalg._checks import broadcast_batches
from jaxalg.steenrod._core import MAX_DEGREE, bucket, multiply_rows, small_product, tables, words_in
from jaxalg.steenrod._element import Element, check_element


def multiply(a: Element, b: Element) -> Element:
    """The product `a * b`, by Milnor's formula. Batch axes broadcast, and share one launch.

    The work follows the terms that are present, also under `jit`.

    Args:
        a: the left factor.
        b: the right factor.

    Returns:
        An element whose degree is the sum of theirs.

    Raises:
        ValueError: if that is over 511, or the batch shapes do not broadcast.

    Examples:
        >>> from jaxalg.steenrod import Sq
        >>> multiply(Sq(4), Sq(4))
        Sq(2, 2)

    References:
        J. Milnor, The Steenrod algebra and its dual, Annals of Mathematics 67 (1958).
    """
    if _batch_shape(a, b) == () and eager.is_small(a.bits, b.bits):
        return Element(_one_product(a, b), a.degree + b.degree)
    return products([(a, b)])[0]


def _one_product(a: Element, b: Element) -> jax.Array:
    """Outside `jit`, with no program that depends on the exact degrees."""
    x, y = jax.device_get((a.bits, b.bits))
    if (bits := small_product(x, y, a.degree, b.degree)) is not None:
        return eager.placed(bits, a.bits, b.bits)
    rows = (eager.resized_on_host(z, bucket(len(z), 8))[None] for z in (x, y))
    left, right = (eager.placed(row, a.bits, b.bits) for row in rows)
    row = _multiply_rows(
        left, right, np.array([[a.degree, b.degree]], np.int32), a.degree + b.degree
    )
    return eager.indexed(row, np.s_[0, : words_in(a.degree + b.degree)])


def _multiply_rows(a: jax.Array, b: jax.Array, degrees: np.ndarray, highest: int) -> jax.Array:
    lookups, words = tables(bucket(highest + 1, 64)), bucket(words_in(highest), 8)
    return multiply_rows(a, b, jnp.asarray(degrees), lookups, words)


def products(pairs: Iterable[tuple[Element, Element]]) -> list[Element]:
    """`[a * b for a, b in pairs]` in one launch, also for degrees that differ, unlike `vmap`.

    Args:
        pairs: the factors of each product, as for `multiply`.

    Returns:
        The products, in order.

    Raises:
        ValueError: as `multiply` does.

    Examples:
        >>> from jaxalg.steenrod import Sq
        >>> products([(Sq(1), Sq(1)), (Sq(2), Sq(3))])
        [0, Sq(2, 1)]
    """
    pairs = list(pairs)
    shapes = [_batch_shape(a, b) for a, b in pairs]
    if not pairs:
        return []
    sizes = [math.prod(shape) for shape in shapes]
    degrees = np.repeat(np.array([(a.degree, b.degree) for a, b in pairs], np.int32), sizes, axis=0)
    highest = max(a.degree + b.degree for a, b in pairs)
    lefts, rights = (_stack(factors, shapes) for factors in zip(*pairs, strict=True))
    bits = _multiply_rows(lefts, rights, degrees, highest)
    starts = itertools.accumulate(sizes, initial=0)
    return [
        Element(_take(bits, start, (*shape, words_in(a.degree + b.degree))), a.degree + b.degree)
        for (a, b), shape, start in zip(pairs, shapes, starts, strict=False)
    ]


def _batch_shape(a: Element, b: Element) -> tuple[int, ...]:
    check_element("a", a)
    check_element("b", b)
    if a.degree + b.degree > MAX_DEGREE:
        raise ValueError(
            f"the degrees of a and b may sum to at most {MAX_DEGREE}, not {a.degree} + {b.degree}"
        )
    return broadcast_batches(a=a.shape, b=b.shape)


def _stack(elements: Sequence[Element], shapes: list[tuple[int, ...]]) -> jax.Array:
    words = bucket(max(a.bits.shape[-1] for a in elements), 8)
    return jnp.concatenate(
        [_as_rows(a.bits, shape, words) for a, shape in zip(elements, shapes, strict=True)]
    )


@jit("shape", "words")
def _as_rows(bits: jax.Array, shape: tuple[int, ...], words: int) -> jax.Array:
    return jnp.broadcast_to(pad_to(bits, words), (*shape, words)).reshape(math.prod(shape), words)


@jit("shape")
def _take(rows: jax.Array, start: int, shape: tuple[int, ...]) -> jax.Array:
    own = jax.lax.dynamic_slice_in_dim(rows, start, math.prod(shape[:-1]))
    return own[:, : shape[-1]].reshape(shape)
