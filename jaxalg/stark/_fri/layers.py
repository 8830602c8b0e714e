"""The layers of FRI on a device. One program makes them all, whatever their lengths.

They lie in one table of coordinates, in bit-reversed order, the layer of length m from place m on.
Their trees lie in one heap, that of L leaves from place 2 L on.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Threads, choose, jit, loop, vary_like, when
from jaxalg._bits import pad_to
from jaxalg._types import Array, Carry
from jaxalg.stark._commit.layout import Extent, TreeLayout
from jaxalg.stark._commit.pruning import siblings_in
from jaxalg.stark._commit.tree import hash_tree
from jaxalg.stark._field import Planes, from_words
from jaxalg.stark._field.extension import minus, plus, times
from jaxalg.stark._poly.domain import coset
from jaxalg.stark._protocol.challenger import Challenger
from jaxalg.stark._protocol.scheme import Layer, Scheme

CHUNK = 2**13  # pairs that the portable version folds at a time


class FoldPlan(NamedTuple):
    """The layers as data. Each array has room for as many as the longest input has."""

    layers: Array  # how many
    lengths: Array
    arities: Array
    leaves: Array  # none for a layer that is not committed
    inverse_offsets: Array


class Layers(NamedTuple):
    values: jax.Array
    nodes: jax.Array
    caps: jax.Array  # uint8[room, cap, bytes]
    witnesses: jax.Array


def plan_for(layers: Sequence[Layer], capacity: int, scheme: Scheme) -> FoldPlan:
    room = [*layers, *[layers[-1]] * (capacity.bit_length() - 1 - len(layers))]
    lengths, arities, is_committed = np.array(room, np.int32).T
    offsets = [pow(scheme.fri_offset, -(layers[0].length // x.length), scheme.base.p) for x in room]
    leaves = lengths // arities * is_committed
    return FoldPlan(
        np.int32(len(layers)), lengths, arities, leaves, np.array(offsets, scheme.base.dtype)
    )


@jit()
def commit_layers(
    first: jax.Array,
    lower: jax.Array | None,
    challenger: Challenger,
    plan: FoldPlan,
    scheme: Scheme,
) -> tuple[Challenger, Layers, Planes]:
    """`first`, of shape (planes, capacity), starts with the input. Also gives the last layer.

    `lower` has any shorter inputs in the places of their layers, and zeros between them.
    """
    (planes, capacity), room = first.shape, len(plan.lengths)
    widest, cap = min(scheme.widest_fold, capacity), min(scheme.cap, capacity // 2)
    hash = scheme.hash
    layout = TreeLayout(capacity // 2, widest, True, hash)
    # In this order a shorter layer's 1 / x are the first of a longer one's.
    inverses = coset(capacity, 1, hash.base).power(-1, capacity // 2).points(bit_reversed=True)
    options: Any = {"scheme": scheme, "has_lower": lower is not None}

    def one_layer(k: jax.Array, state: tuple[Challenger, Layers]) -> tuple[Challenger, Layers]:
        challenger, (values, nodes, caps, witnesses) = state
        length, arity, leaves = plan.lengths[k], plan.arities[k], plan.leaves[k]
        nodes = hash_tree((values,), layout, Extent(leaves, arity, length, 2 * leaves), nodes)
        size = jnp.minimum(leaves, cap)
        top = lax.dynamic_slice_in_dim(
            nodes, 2 * leaves + size - 1, cap, allow_negative_indices=False
        )
        unread = hash.digest * size
        if bits := scheme.layer_bits:
            challenger, witness = challenger._observe_and_draw(top.ravel(), unread, 0)[0].grind(
                bits
            )
            witnesses, unread = witnesses.at[k].set(witness.to_jax()), jnp.int32(0)
        challenger, beta = challenger._observe_and_draw(top.ravel(), unread, planes)

        def fold_in_half(turn: jax.Array, values: jax.Array) -> jax.Array:
            pairs = jnp.where((2 << turn) <= arity, length >> (turn + 1), 0)
            zeta = jnp.stack([*beta, plan.inverse_offsets[k]])
            arrays = values, inverses, zeta, jnp.stack([pairs, turn])
            return choose(_by_chunks, _by_threads, *arrays, **options)

        values = loop(widest.bit_length() - 1, fold_in_half, values)
        return challenger, Layers(values, nodes, caps.at[k].set(from_words(top)), witnesses)

    zeros = functools.partial(jnp.zeros, dtype=first.dtype)
    values = zeros((planes, 2 * capacity)) if lower is None else pad_to(lower, 2 * capacity)
    values = lax.dynamic_update_slice_in_dim(values, first, plan.lengths[0], 1)
    start = Layers(
        values,
        zeros((2 * capacity, hash.digest)),
        jnp.zeros((room, cap, hash.digest_bytes), jnp.uint8),
        zeros(room),
    )
    state = vary_like((challenger, start), (first, lower, challenger))
    challenger, layers = lax.fori_loop(jnp.int32(0), plan.layers, one_layer, state)
    final = scheme.blowup * scheme.final_length
    return challenger, layers, tuple(layers.values[:, final : 2 * final])


def _challenge(zeta: Sequence[jax.Array], turn: jax.Array, scheme: Scheme) -> Planes:
    """beta / offset, squared for each earlier fold of this layer."""
    *beta, inverse_offset = zeta
    first = times(tuple(beta), (inverse_offset,), scheme.challenges)
    if scheme.widest_fold == 2:
        return first
    return loop(turn, lambda _, x: times(x, x, scheme.challenges), first)


def _folded(
    a: Planes, b: Planes, lower: Planes | None, inverse: jax.Array, zeta: Planes, scheme: Scheme
) -> Planes:
    """An input that is as long as the result joins it, times the square of the challenge."""
    field = scheme.challenges
    odd = times(times(minus(a, b, field), (inverse,), field), zeta, field)
    folded = tuple(
        field.base.scale(x, scheme.fold_factor) for x in plus(plus(a, b, field), odd, field)
    )
    if lower is None:
        return folded
    return plus(folded, times(lower, times(zeta, zeta, field), field), field)


def _by_chunks(
    values: jax.Array,
    inverses: jax.Array,
    zeta: jax.Array,
    sizes: jax.Array,
    scheme: Scheme,
    has_lower: bool,
) -> jax.Array:
    (pairs, turn), chunk = sizes, min(CHUNK, max(len(inverses) // 8, 1))
    challenge = lax.optimization_barrier(_challenge(tuple(zeta), turn, scheme))

    def fold_some(step: jax.Array, values: jax.Array) -> jax.Array:
        i = step * chunk + lax.iota(jnp.int32, chunk)
        a, b = lax.optimization_barrier([tuple(values[:, 2 * (pairs + i) + k]) for k in (0, 1)])
        lower = lax.optimization_barrier(tuple(values[:, pairs + i])) if has_lower else None
        folded = lax.optimization_barrier(_folded(a, b, lower, inverses[i], challenge, scheme))
        places = jnp.where(i < pairs, pairs + i, values.shape[1])
        return values.at[:, places].set(jnp.stack(folded), mode="drop")

    return loop((pairs + chunk - 1) // chunk, fold_some, values)


def _by_threads(
    threads: Threads,
    values: jax.Array,
    inverses: jax.Array,
    zeta: jax.Array,
    sizes: jax.Array,
    scheme: Scheme,
    has_lower: bool,
) -> jax.Array:
    def fri_fold(i: jax.Array, inverses: Ref, zeta: Ref, sizes: Ref, values: Ref) -> None:
        (pairs, turn), planes = threads.load(sizes, (0,), 2), range(values.shape[0])

        def fold_pair() -> None:
            a, b = zip(
                *(threads.load(values, (k, 2 * (pairs + i)), 2) for k in planes), strict=True
            )
            challenge = _challenge(threads.load(zeta, (0,), len(planes) + 1), turn, scheme)
            lower = tuple(values[k, pairs + i] for k in planes) if has_lower else None
            for k, x in enumerate(_folded(a, b, lower, inverses[i], challenge, scheme)):
                values[k, pairs + i] = x

        when(i < pairs, fold_pair)

    return threads.for_each(len(inverses), fri_fold, [inverses, zeta, sizes], [values])[0]


@jit()
def open_layers(
    layers: Layers, plan: FoldPlan, leaves: jax.Array, needed: jax.Array, scheme: Scheme
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """For each layer: the other values of each query's leaf, the siblings, and their count."""
    first_places = leaves.astype(jnp.int32) * scheme.rows_per_leaf
    others = lax.iota(jnp.int32, scheme.widest_fold - 1)[None]

    def one_layer(length: jax.Array, arity: jax.Array, count: jax.Array) -> Carry:
        places = (first_places // (plan.lengths[0] // length))[:, None]
        own = places & (arity - 1)
        values = layers.values[
            :, length + places - own + jnp.where(others < own, others, others + 1)
        ]
        return values, *siblings_in(layers.nodes, 2 * count, count, needed)

    values, siblings, counts = jax.vmap(one_layer)(plan.lengths, plan.arities, plan.leaves)
    return values, from_words(siblings), counts
