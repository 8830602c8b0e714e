"""Schnorr and Euchner's enumeration: depth first, inside a sphere that shrinks as vectors turn up.

All lanes take each step together, and share only the update of the coordinates.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import stride
from jaxalg.lattice._babai.step import rounded
from jaxalg.lattice._closest.frame import Errors, Frame
from jaxalg.lattice._closest.ranking import Ranking, tie_width
from jaxalg.lattice._closest.step import next_offset, partial_norm
from jaxalg.lattice._exact import greater, times

UNBOUNDED = 2.0**1000  # the radius until there are k vectors


class Path(NamedTuple):
    """A warp's scratch: the way from the root to the present node. Level n stands for the root."""

    offsets: Any  # [n]
    norms: Any  # [n + 1]: the partial norm down to each level
    centers: Any  # [n + 1, n]: the coordinates that the offsets down to each level leave

    @staticmethod
    def shapes(k: int, n: int) -> tuple[Ranking, "Path"]:
        arrays = (jax.ShapeDtypeStruct(x, float) for x in ((n,), (n + 1,), (n + 1, n)))
        return Ranking.shapes(k, k + 1, n), Path(*arrays)


class _Node(NamedTuple):
    level: jax.Array
    offset: jax.Array
    norm: jax.Array
    tried: jax.Array  # how many nodes so far


class _Sphere(NamedTuple):
    radius: jax.Array  # squared. It allows for the errors of offsets up to the largest
    largest: jax.Array
    found: jax.Array  # vectors, at most k


def enumerate_vectors(
    frame: Frame, errors: Errors, best: Ranking, path: Path, budget: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Fill the ranking. Gives the number of its vectors, and whether the search came to its end."""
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

    def record(node: _Node, tie: jax.Array, found: jax.Array) -> jax.Array:
        def copy(j: jax.Array) -> None:
            best.offsets[best.slots[found], j] = path.offsets[j]

        path.offsets[0] = node.offset
        warp.sync()
        warp.share(n, copy)
        warp.once(lambda: best.insert(n, found, node.norm, tie))
        warp.sync()
        return jnp.minimum(found + 1, k)

    def walk(node: _Node, sphere: _Sphere) -> _Node:
        """On to a node in the sphere that is a leaf or has a larger offset, or to the end."""

        def may_descend(node: _Node) -> jax.Array:
            is_plain = (node.level > 0) & (jnp.abs(node.offset) <= sphere.largest)
            return (node.norm <= sphere.radius) & is_plain

        def is_outside(node: _Node) -> jax.Array:
            return ~(node.norm <= sphere.radius) & (node.level < n) & (node.tried < budget)

        def back_and_down(node: _Node) -> _Node:
            node = next_sibling(node.level + 1, node.tried)
            node = node._replace(norm=jnp.where(node.level < n, node.norm, jnp.inf))
            return lax.while_loop(may_descend, descend, node)

        return lax.while_loop(is_outside, back_and_down, lax.while_loop(may_descend, descend, node))

    def visit(state: tuple[_Node, _Sphere]) -> tuple[_Node, _Sphere]:
        node, (_, largest, found) = state
        largest = greater(largest, jnp.abs(node.offset))

        def take_leaf(_: jax.Array, state: Any) -> tuple[_Node, jax.Array]:
            count = record(node, tie_width(frame, errors, node.norm, largest), found)
            return next_sibling(node.level, node.tried), count

        node, found = stride(0, jnp.int32(node.level == 0), 1, take_leaf, (node, found))
        worst = best.norms[k - 1]
        radius = jnp.where(found < k, UNBOUNDED, worst + tie_width(frame, errors, worst, largest))
        sphere = _Sphere(radius, largest, found)
        return walk(node, sphere), sphere

    def unfinished(state: tuple[_Node, _Sphere]) -> jax.Array:
        node, sphere = state  # the first vector is found whatever the budget
        return (node.norm <= sphere.radius) & ((node.tried < budget) | (sphere.found == 0))

    def start(j: jax.Array) -> None:
        path.centers[n, j] = frame.work.y[j]

    path.norms[n] = zero = jnp.float64(0)
    warp.share(n, start)
    root = first_child(jnp.int32(n - 1), zero, jnp.int64(0))
    node, sphere = lax.while_loop(
        unfinished, visit, (root, _Sphere(jnp.float64(UNBOUNDED), zero, jnp.int32(0)))
    )
    return sphere.found, node.level == n
