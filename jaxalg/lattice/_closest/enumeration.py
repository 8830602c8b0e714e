"""Schnorr and Euchner's enumeration: depth first, inside a sphere that shrinks as vectors turn up.

All lanes take each step together, and share only the update of the coordinates.

If the first vectors are far worse than the best, as for a weak channel, the search can lose itself
under one wrong coefficient. So where it does not end quickly, it first tries some smaller spheres.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, stride, when
from jaxalg._types import Carry
from jaxalg.lattice._babai.step import rounded
from jaxalg.lattice._closest.frame import Errors, Frame
from jaxalg.lattice._closest.ranking import Ranking, tie_width
from jaxalg.lattice._closest.step import next_offset, partial_norm
from jaxalg.lattice._exact import greater, times

UNBOUNDED = 2.0**1000  # the radius until there are k vectors
QUICK_NODES = 16  # for each row
# The squared radii of the smaller spheres double from this part of the worst norm so far. The last
# is a quarter of it, and costs next to nothing beside the whole sphere.
LEAST_PART, SMALLER_SPHERES = 2.0**-6, 5


class Path(NamedTuple):
    """A warp's scratch: the way from the root to the present node. Level n stands for the root."""

    offsets: Ref  # [n]
    norms: Ref  # [n + 1]: the partial norm down to each level
    centers: Ref  # [n + 1, n]: the coordinates that the offsets down to each level leave

    @staticmethod
    def shapes(n: int) -> "Path":
        return Path(*(jax.ShapeDtypeStruct(x, float) for x in ((n,), (n + 1,), (n + 1, n))))


class _Node(NamedTuple):
    level: jax.Array
    offset: jax.Array
    norm: jax.Array
    tried: jax.Array  # how many nodes so far


class _Found(NamedTuple):
    vectors: jax.Array  # how many, at most k
    largest: jax.Array  # of the offsets so far
    radius: jax.Array  # squared, of a sphere that holds the k best, whatever those offsets' errors


def enumerate_vectors(
    frame: Frame, errors: Errors, best: Ranking, path: Path, budget: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Fill the ranking. Gives the number of its vectors, and whether the search came to its end."""

    def start(j: jax.Array) -> None:
        path.centers[frame.n, j] = frame.work.y[j]

    def one_sphere(state: Carry) -> Carry:
        turn, part, found, tried, _ = state
        is_smaller = (turn > 0) & (turn <= SMALLER_SPHERES)
        limit = times(best.norms[jnp.maximum(found.vectors - 1, 0)], part)
        limit = jnp.where(is_smaller, limit, UNBOUNDED)
        stop = jnp.where(turn > 0, budget, jnp.minimum(budget, QUICK_NODES * frame.n))
        node, found = _search(frame, errors, best, path, found, limit, tried, stop)
        ended = (node.level == frame.n) & (found.radius <= limit)
        return turn + 1, 2 * part, found, node.tried, jnp.int32(ended)

    def unfinished(state: Carry) -> jax.Array:
        turn, _, _, tried, ended = state
        return (ended == 0) & (tried < budget) & (turn <= SMALLER_SPHERES + 1)

    path.norms[frame.n] = zero = jnp.float64(0)
    frame.warp.share(frame.n, start)
    nothing = _Found(jnp.int32(0), zero, jnp.float64(UNBOUNDED))
    first = jnp.int32(0), jnp.float64(LEAST_PART / 2), nothing, jnp.int64(0), jnp.int32(0)
    _, _, found, _, ended = lax.while_loop(unfinished, one_sphere, first)
    return found.vectors, ended != 0


def _search(
    frame: Frame,
    errors: Errors,
    best: Ranking,
    path: Path,
    found: _Found,
    limit: jax.Array,
    tried: jax.Array,
    stop: jax.Array,
) -> tuple[_Node, _Found]:
    """Add the vectors of squared norm up to `limit`, until `stop` nodes have been tried in all."""
    warp, n, k, weights = frame.warp, frame.n, best.norms.shape[0] - 1, frame.work.weights

    def first_child(level: jax.Array, above: jax.Array, tried: jax.Array) -> _Node:
        center = path.centers[level + 1, level]
        offset = rounded(center, frame.room(level))
        return _Node(level, offset, partial_norm(above, center, offset, weights[level]), tried + 1)

    def descend(node: _Node) -> _Node:
        def update(j: jax.Array) -> None:
            part = times(offset, frame.basis.mu[level, j])
            path.centers[level, j] = path.centers[level + 1, j] - part

        level, offset, norm, tried = node
        path.offsets[level], path.norms[level] = offset, norm
        warp.share_row(level, update)
        return first_child(level - 1, norm, tried)

    def next_sibling(level: jax.Array, tried: jax.Array) -> _Node:
        own = jnp.minimum(level, n - 1)
        center = path.centers[own + 1, own]
        offset = next_offset(center, path.offsets[own], frame.room(own))
        norm = partial_norm(path.norms[own + 1], center, offset, weights[own])
        warp.sync()
        return _Node(level, offset, norm, tried + 1)

    def record(node: _Node, tie: jax.Array, count: jax.Array) -> jax.Array:
        def copy(j: jax.Array) -> None:
            best.offsets[best.slots[count], j] = path.offsets[j]

        path.offsets[0] = node.offset
        warp.sync()
        warp.share(n, copy)
        is_new = warp.all(count, lambda rank: best.compare(n, best.slots[count], rank) != 0)
        when(is_new, lambda: warp.once(lambda: best.insert(n, count, node.norm, tie)))
        warp.sync()
        return jnp.minimum(count + jnp.int32(is_new), k)

    def walk(node: _Node, found: _Found) -> _Node:
        """On to a node in the sphere that is a leaf or has a larger offset, or to the end."""

        def may_descend(node: _Node) -> jax.Array:
            is_plain = (node.level > 0) & (jnp.abs(node.offset) <= found.largest)
            return (node.norm <= radius) & is_plain

        def is_outside(node: _Node) -> jax.Array:
            return ~(node.norm <= radius) & (node.level < n) & (node.tried < stop)

        def back_and_down(node: _Node) -> _Node:
            node = next_sibling(node.level + 1, node.tried)
            node = node._replace(norm=jnp.where(node.level < n, node.norm, jnp.inf))
            return lax.while_loop(may_descend, descend, node)

        radius = jnp.minimum(found.radius, limit)
        return lax.while_loop(is_outside, back_and_down, lax.while_loop(may_descend, descend, node))

    def visit(state: tuple[_Node, _Found]) -> tuple[_Node, _Found]:
        node, (count, largest, _) = state
        largest = greater(largest, jnp.abs(node.offset))

        def take_leaf(*_: object) -> tuple[_Node, jax.Array]:
            new_count = record(node, tie_width(frame, errors, node.norm, largest), count)
            return next_sibling(node.level, node.tried), new_count

        node, count = stride(0, jnp.int32(node.level == 0), 1, take_leaf, (node, count))
        worst = best.norms[k - 1]
        radius = jnp.where(count < k, UNBOUNDED, worst + tie_width(frame, errors, worst, largest))
        found = _Found(count, largest, radius)
        return walk(node, found), found

    def unfinished(state: tuple[_Node, _Found]) -> jax.Array:
        node, found = state
        may_go_on = (node.tried < stop) | (found.vectors == 0)  # to the first vector, at any cost
        return (node.norm <= jnp.minimum(found.radius, limit)) & may_go_on

    root = first_child(jnp.int32(n - 1), jnp.float64(0), tried)
    root = root._replace(level=jnp.where(root.norm <= limit, root.level, n))
    return lax.while_loop(unfinished, visit, (root, found))
