"""Pivoting within the square of a front, by rotations in the plane of two of its columns.

Where a pivot is small beside an entry under it, Jacobi's rotation diagonalizes their 2 by 2 block,
and the larger eigenvalue becomes the pivot. So D stays diagonal. In a general matrix, a quarter
turn of the two rows, or else of the two columns, brings the entry itself to the diagonal.

The front's rows stay as they were in its descendants' panels, so a solve rotates at each front.
The matrix has been scaled to entries of about 1.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike

from jaxalg._backend import Ref, divide, loop, when
from jaxalg.sparse._fronts.front import Front, Guard, Turns
from jaxalg.sparse._fronts.regions import Block
from jaxalg.sparse._scalars import Scalar, Storage
from jaxalg.sparse._scalars.arithmetic import constant, magnitude, plain, real, select
from jaxalg.sparse._scalars.complex import Complex
from jaxalg.sparse._scalars.mirrored import Mirrored
from jaxalg.sparse._symbolic.supernodes import WIDEST

GROWTH = 8  # that a pivot may cause. A definite matrix, whose entries are under 8, never rotates
NOISE = 64  # roundings, within which a pivot is taken for zero


class Rotations(NamedTuple):
    """A front lists its own in the places of its columns. A plane of zero ends the list."""

    planes: Storage  # WIDEST times one column of the square, plus the other
    cosines: Storage
    sines: Storage


class Rotation(NamedTuple):
    """It takes the columns x and y to c x + s y and c y - s̄ x."""

    x: jax.Array
    y: jax.Array
    cosine: Scalar
    sine: Scalar

    def of(self, x: Scalar, y: Scalar) -> tuple[Scalar, Scalar]:
        barred = jax.tree.map(
            lambda s: s.conj(), self.sine, is_leaf=lambda s: isinstance(s, Complex)
        )
        return self.cosine * x + self.sine * y, self.cosine * y - barred * x

    def conj(self) -> "Rotation":
        return Rotation(self.x, self.y, self.cosine.conj(), self.sine.conj())

    def transposed(self) -> "Rotation":
        return Rotation(self.y, self.x, self.cosine, self.sine)


def no_rotations(storage: Storage, n: int) -> Rotations:
    """Empty lists. Their numbers are never read, and differ so that XLA does not merge them."""
    fillings = itertools.count()
    cosines, sines = jax.tree.map(
        lambda x: jnp.full_like(x, next(fillings), shape=n), (storage, storage)
    )
    planes = jnp.zeros_like(jax.tree.leaves(storage)[0], jnp.int32, shape=n)
    return Rotations(planes, cosines, sines)


def without_fillings(rotations: Rotations) -> Rotations:
    """With zeros past the end of each list, as factors are stored."""
    return jax.tree.map(lambda x: jnp.where(rotations.planes > 0, x, 0), rotations)


def replacement(dtype: DTypeLike) -> float:
    """For a pivot that is zero. It spoils as many digits by its size as by the growth it causes."""
    return 2.0 ** -(jnp.finfo(dtype).nmant // 2)


def turns_of(front: Front, rotations: Rotations | None, last_first: bool) -> Turns:
    """It counts them at once."""
    if rotations is None:
        return lambda _, state: state

    def rotation(turn: jax.Array) -> Rotation:
        k = first + (count - 1 - turn if last_first else turn)
        ((plane, *numbers),) = front.read_all(lambda k: [ref[k] for ref in rotations], [k])
        return Rotation(*(front.first + j for j in divide(plane, WIDEST)), *numbers)

    first = front.extent.column
    count = lax.while_loop(lambda k: rotations.planes[k] > 0, lambda k: k + 1, first) - first
    return lambda body, state: loop(count, lambda turn, x: body(rotation(turn), x), state)


def each_rotation(
    front: Front,
    rotations: Rotations | None,
    body: Callable[[Rotation], None],
    last_first: bool = False,
) -> None:
    if rotations is not None:
        front.apart(lambda: turns_of(front, rotations, last_first)(lambda x, _: body(x), None))


def rotate_slabs(front: Front, block: Block, ref: Ref, rotation: Rotation) -> None:
    def one_row(i: jax.Array) -> None:
        front.change(ref, [front.column(j) + i for j in rotation[:2]], rotation.of)

    front.parallel_for(block.top, block.bottom, one_row)


def rotate_square(front: Front, ref: Ref, rotation: Rotation) -> None:
    """From both sides."""
    x, y = rotation[:2]

    def change(entries: Sequence[tuple[Any, Any]], f: Callable[..., Sequence[Any]]) -> None:
        """Those above the diagonal are stored as their conjugates."""

        def mirrored(numbers: Sequence[Scalar]) -> list[Scalar]:
            return [select(i < j, z.conj(), z) for (i, j), z in zip(entries, numbers, strict=True)]

        places = [front.column(jnp.minimum(i, j)) + jnp.maximum(i, j) for i, j in entries]
        front.change(ref, places, lambda *stored: mirrored(f(*mirrored(stored))))

    def other_row(i: jax.Array) -> None:
        when((i != x) & (i != y), lambda: change([(i, x), (i, y)], rotation.of))

    def own_block(xx: Scalar, xy: Scalar, yy: Scalar) -> Sequence[Scalar]:
        (xx, xy), (yx, yy) = rotation.of(xx, xy), rotation.of(xy.conj(), yy)
        return *rotation.of(xx.conj(), yx.conj()), rotation.of(xy.conj(), yy.conj())[1]

    front.parallel_for(front.first, front.border, other_row)
    front.parallel_for(x, x + 1, lambda _: change([(x, x), (x, y), (y, y)], own_block))


def factor_with_rotations(front: Front, storage: Ref, rotations: Rotations) -> None:
    """The square. Once its list is full, it takes the pivots as they come."""

    def go_on(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        def rotate() -> None:
            def record(_: jax.Array) -> None:
                k = front.extent.column + count
                rotations.planes[k] = WIDEST * (j - front.first) + (rotation.y - front.first)
                rotations.cosines[k], rotations.sines[k] = rotation.cosine, rotation.sine

            def apply() -> None:
                front.apart(lambda: rotate_square(front, storage, rotation))
                front.parallel_for(j, j + 1, record)

            rotation = _rotation(front, storage, j)
            front.apart(apply)

        def is_unstable(pivot: Scalar, entry: Scalar) -> jax.Array:
            size, has_room = magnitude(entry), count < front.border - front.first - 1
            return has_room & (size * jnp.minimum(size, 1) > GROWTH * magnitude(pivot))

        start, count = state
        j = front.factor_square(storage, start, Guard(is_unstable, _usable))
        when(j < front.border, rotate)
        return j, count + 1

    lax.while_loop(lambda state: state[0] < front.border, go_on, (front.first, jnp.int32(0)))


def needs_no_pivoting(square: Scalar, width: jax.Array) -> jax.Array:
    """Whether a square that was factored without pivoting can stay so. If in doubt, it cannot.

    Each row of the array holds a column of the square.
    """
    sizes = magnitude(square)
    j, i = jnp.indices(sizes.shape, jnp.int32)
    is_fine = jnp.where(i == j, sizes > NOISE * jnp.finfo(sizes.dtype).eps, sizes < GROWTH / 3)
    return (is_fine | (i < j) | (i >= width)).all()


def _usable(entry: Scalar) -> Scalar:
    """The pivot for a diagonal entry. A zero is most often a constraint's, so it turns negative."""
    pivot = constant(entry, 1) * real(entry)
    size = magnitude(pivot)
    is_zero = size < NOISE * float(jnp.finfo(size.dtype).eps)
    return pivot - constant(entry, jnp.where(is_zero, replacement(size.dtype), 0 * size))


def _rotation(front: Front, storage: Ref, j: jax.Array) -> Rotation:
    own = front.column(j)
    i = front.largest(j + 1, front.border, lambda i: magnitude(storage[own + i]))
    places = own + i, own + j, front.column(i) + i
    entry, *diagonal = front.read_all(storage.__getitem__, places)
    if isinstance(number := plain(entry), Mirrored):
        of_rows = (magnitude(number.lower) >= magnitude(number.upper)).astype(jnp.int32)
        return Rotation(
            j, i, constant(entry, of_rows, 1 - of_rows), constant(entry, 1 - of_rows, of_rows)
        )
    first, second = (plain(x).real for x in diagonal)
    square, gap = (number * number.conj()).real, abs(first - second) / 2
    # The eigenvector is (side, entry). Of its two formulas, this takes the one that cannot cancel.
    side = jnp.sqrt(gap * gap + square) + gap
    side = jnp.where(abs(first) >= abs(second), side, square / side)
    side = jnp.where(first + second < 0, -side, side)
    norm = jnp.sqrt(side * side + square)
    return Rotation(j, i, constant(entry, side / norm), entry * constant(entry, 1 / norm))
