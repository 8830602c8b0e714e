"""The bits of products, singly or many in one launch."""

import itertools
import math
from collections.abc import Sequence
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import eager, jit
from jaxalg._bits import pad_to
from jaxalg.steenrod._core import (
    OnHost,
    multiply_rows,
    products_on_host,
    room_for,
    small_product,
    to_integer,
    to_words,
    words_in,
)

Shape = tuple[int, ...]


class Bits(Protocol):
    """What an `Element` holds."""

    @property
    def bits(self) -> jax.Array: ...

    @property
    def degree(self) -> int: ...

    @property
    def prime(self) -> int: ...


def one_product(a: Bits, b: Bits) -> jax.Array:
    """Outside `jit`, with no program that depends on the exact degrees."""
    (x, y), prime, degree = jax.device_get((a.bits, b.bits)), a.prime, a.degree + b.degree
    if prime > 2:
        pair = OnHost(to_integer(x), a.degree), OnHost(to_integer(y), b.degree)
        words = to_words(products_on_host([pair], prime)[0].bits, words_in(degree, prime))
        return eager.placed(words, a.bits, b.bits)
    if (bits := small_product(x, y, a.degree, b.degree)) is not None:
        return eager.placed(bits, a.bits, b.bits)
    rows = (eager.resized_on_host(z, eager.room_for(len(z), 8))[None] for z in (x, y))
    left, right = (eager.placed(row, a.bits, b.bits) for row in rows)
    degrees = np.array([[a.degree, b.degree]], np.int32)
    row = multiply_rows(left, right, degrees, degree, room_for([degree], prime), prime)
    return eager.indexed(row, np.s_[0, : words_in(degree)])


def many_products(pairs: Sequence[tuple[Bits, Bits]], shapes: Sequence[Shape]) -> list[jax.Array]:
    """In one launch. Each pair's batch axes broadcast to its shape."""
    sizes = [math.prod(shape) for shape in shapes]
    degrees = np.repeat(np.array([(a.degree, b.degree) for a, b in pairs], np.int32), sizes, axis=0)
    sums, prime = [a.degree + b.degree for a, b in pairs], pairs[0][0].prime
    lefts, rights = (_stack(factors, shapes) for factors in zip(*pairs, strict=True))
    bits = multiply_rows(lefts, rights, degrees, max(sums), room_for(sums, prime), prime)
    starts = itertools.accumulate(sizes, initial=0)
    return [
        _take(bits, start, (*shape, words_in(degree, prime)))
        for degree, shape, start in zip(sums, shapes, starts, strict=False)
    ]


def _stack(elements: Sequence[Bits], shapes: Sequence[Shape]) -> jax.Array:
    words = room_for((a.degree for a in elements), elements[0].prime)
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
