"""The search for guesses that bring a target near the lattice."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import Mesh

from jaxalg._backend import SERIAL, Peers, choose, device_count, jit, on_mesh
from jaxalg._bits import WORD, ceil_div, pack_bits, round_up, unpack_bits
from jaxalg._checks import static_int
from jaxalg._types import ArrayLike, Integer
from jaxalg.combinatorics import SparseVectors
from jaxalg.combinatorics._core import advance, as_ranks, no_rank
from jaxalg.lattice._basis.prepared import PreparedBasis
from jaxalg.lattice._search import search_gpu
from jaxalg.lattice._search.guesses import Guesses, make_guesses

MAX_COUNT = 2**30
MAX_CAPACITY = 2**20
CHUNK = 2**16  # guesses whose targets the portable version holds at a time


class Hits(NamedTuple):
    """The result of `search`.

    Attributes:
        ranks: [capacity], the lowest ranks that hit, ascending, and then the largest integer.
        squared_norms: float64[capacity], of their projected residuals, and then infinity.
        count: int32, how many guesses hit. It is over the capacity if some are not listed.
        ok: False if the target or a column is not finite or too large, or the threshold is NaN.
            Nothing was searched then.

    Examples:
        >>> from jaxalg.lattice import prepare
        >>> space = SparseVectors(3, 2, [-1, 1])
        >>> hits = search(prepare([[100]]), [217], [[20], [55], [3]], space, threshold=1)
        >>> hits.ranks[: hits.count].tolist()
        [6]
    """

    ranks: jax.Array
    squared_norms: jax.Array
    count: jax.Array  # type: ignore[assignment]
    ok: jax.Array


def search(
    prepared: PreparedBasis,
    target: ArrayLike,
    columns: ArrayLike,
    space: SparseVectors,
    threshold: ArrayLike,
    *,
    last: int | None = None,
    start: Integer = 0,
    count: int | None = None,
    capacity: int = 1024,
    mesh: Mesh | None = None,
) -> Hits:
    """The guesses for which `target - values @ columns[support]` has a short residual by Babai.

    Its coordinates have the error of the grid of `babai_projected`, for small coefficients. To
    project the columns adds about 2**-52 s, for the scale s of `babai` with `last`, and `ok` is
    false from s = 2**40. A guess that comes within those errors of a tie may take either side, and
    a norm within them of the threshold may count either way.

    Args:
        prepared: from `prepare`, for a basis of shape (n, d).
        target: shape (d,).
        columns: shape (space.n, d), the vector that each place of a guess stands for.
        space: the guesses. `space.unrank(hits.ranks)` gives those that hit.
        threshold: the largest squared norm that counts as a hit.
        last: measures residuals along the last so many Gram-Schmidt vectors. By default, all n.
        start: the first rank, which may be traced.
        count: how many ranks to try, at most 2**30. By default all; `sweep` takes larger spaces.
        capacity: how many hits to list, at most 2**20.
        mesh: its devices each try a range of the ranks, and all get the merged hits.

    Returns:
        The lowest ranks that hit, and how many hit in all.

    Raises:
        ValueError: if the shapes do not fit, or the count, the capacity or the weight of a guess
            is past its limit.

    Examples:
        >>> from jaxalg.lattice import prepare
        >>> space = SparseVectors(3, 2, [-1, 1])
        >>> hits = search(prepare([[100]]), [217], [[20], [55], [3]], space, threshold=1)
        >>> int(hits.count), space.to_dense(space.unrank(hits.ranks[0])).tolist()
        (1, [1, 0, -1])

    References:
        N. Howgrave-Graham, A hybrid lattice-reduction and meet-in-the-middle attack against NTRU,
        CRYPTO 2007, of which this is the guessing step without the meeting.
    """
    guesses = make_guesses(prepared, target, columns, space, threshold, last)
    if count is None and space.size > MAX_COUNT:
        raise ValueError(f"one search tries at most 2**30 of these {space.size} guesses: use sweep")
    count = static_int("count", space.size if count is None else count, 0, MAX_COUNT)
    capacity = static_int("capacity", capacity, 0, MAX_CAPACITY)
    first = as_ranks("start", start, space.size, past_the_end=True)
    if first.ndim:
        raise ValueError("a search takes one start: map over more with vmap")
    return find_hits(guesses, first, count, min(count, space.size), capacity, mesh)


def find_hits(
    guesses: Guesses, start: jax.Array, length: int, count: int, capacity: int, mesh: Mesh | None
) -> Hits:
    """Among the ranks from start to start + length, where the static `count` bounds that length."""
    if mesh is None:
        return _hits(guesses, start, length, count, capacity)
    per_device = ceil_div(count, device_count(mesh))
    return _hits_by_ranges(mesh, guesses, start, length, per_device=per_device, capacity=capacity)


@on_mesh((None, None, None), None)
def _hits_by_ranges(
    peers: Peers,
    guesses: Guesses,
    start: jax.Array,
    length: Integer,
    per_device: int,
    capacity: int,
) -> Hits:
    before = peers.index * per_device
    start, valid = advance(start, before, guesses.space.size)
    length = jnp.where(valid, jnp.clip(jnp.int32(length) - before, 0, per_device), 0)
    own = _hits(guesses, start, length, per_device, capacity)
    unused = peers.joined(jnp.arange(capacity, dtype=jnp.int32) >= own.count)
    first = jnp.argsort(unused, stable=True)[:capacity]  # ranks ascend from device to device
    ranks, norms = (peers.joined(x)[first] for x in (own.ranks, own.squared_norms))
    return Hits(ranks, norms, peers.total(own.count), own.ok)


@jit("count", "capacity")
def _hits(guesses: Guesses, start: jax.Array, length: Integer, count: int, capacity: int) -> Hits:
    size = guesses.space.size
    start, valid = advance(start, None, size)
    if not count:
        nothing = jnp.full(capacity, no_rank(size)), jnp.full(capacity, jnp.inf)
        return Hits(*nothing, jnp.int32(0), guesses.ok)
    later = jnp.minimum(jnp.asarray(size - 1, start.dtype) - start, count).astype(jnp.int32)
    length = jnp.where(valid, jnp.minimum(later + 1, jnp.int32(length)), 0)
    portable = functools.partial(_mark_by_chunks, count=count)
    kernel = functools.partial(search_gpu.mark_hits, count=count)
    if guesses.space.weight:
        # A CPU too is fastest with the kernel's loop, which drops most guesses early.
        on_cpu = functools.partial(kernel, SERIAL)
        either = functools.partial(lax.platform_dependent, cpu=on_cpu, default=portable)
        marks = choose(either, kernel, guesses, start, length)
    else:
        marks = portable(guesses, start, length)
    places, total = _first_ones(marks, capacity)
    listed = jnp.arange(capacity, dtype=jnp.int32) < total
    ranks = jnp.where(listed, start + places.astype(start.dtype), no_rank(size))
    return Hits(ranks, jnp.where(listed, guesses.squared_norms(ranks), jnp.inf), total, guesses.ok)


def _mark_by_chunks(
    guesses: Guesses, start: jax.Array, length: jax.Array, *, count: int
) -> jax.Array:
    """A bit for each of `count` ranks from `start`, set for the hits among the first `length`."""
    chunk = min(CHUNK, round_up(count, WORD))

    def mark(first: jax.Array) -> jax.Array:
        places = first + jnp.arange(chunk, dtype=jnp.int32)
        norms = guesses.squared_norms(start + places.astype(start.dtype))
        return pack_bits((norms <= guesses.threshold) & (places < length))

    marks = lax.map(mark, jnp.arange(0, count, chunk, dtype=jnp.int32))
    return marks.ravel()[: ceil_div(count, WORD)]


def _first_ones(words: jax.Array, capacity: int) -> tuple[jax.Array, jax.Array]:
    """The places of the first set bits, and how many are set."""
    ones = lax.population_count(words).astype(jnp.int32)
    totals, wanted = jnp.cumsum(ones), jnp.arange(1, capacity + 1, dtype=jnp.int32)
    word = jnp.minimum(jnp.searchsorted(totals, wanted), len(words) - 1)
    running = jnp.cumsum(unpack_bits(words[word, None], WORD), axis=1, dtype=jnp.int32)
    missing = wanted - (totals - ones)[word]
    return word * WORD + (running < missing[:, None]).sum(axis=1, dtype=jnp.int32), totals[-1]
